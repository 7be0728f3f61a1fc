/* Giving a setting its value. No I/O. */
#pragma once

#include "config/setting.h"

#define SETTING_NAME_SIZE 96
enum { SETTING_MAX_ELEMENTS = 1000 };

/* Owns the memory that settings point to. Start with {0}. */
typedef struct {
    void **blocks;
    size_t count;
} setting_store;

/* Takes over `memory` and returns it. */
void *setting_store_keep(setting_store *store, void *memory);
void setting_store_free(setting_store *store);

/* One setting of one struct, as a name found it. */
typedef struct {
    const setting *row;
    void *member;
    bool is_file; /* The name was a secret's `_file` form. */
} setting_slot;

/* Finds `name` whatever its letter case, taking dots, hyphens and underscores as one. `row` is NULL if none.
 */
setting_slot setting_find(const setting_group *group, void *target, const char *name);
/* Writes the key, or the `_file` form of one, that is most like `name`. False if none is close. */
bool setting_suggest(const setting_group *group, const char *name, char key[SETTING_NAME_SIZE]);
/* Fails with "unknown KIND NAME". A mistyped separator may have left a value in the name; that is not quoted.
 */
ac_status setting_fail_unknown(const char *kind, const char *name, ac_error *error);

/* Reads `text` by the setting's kind. Lists are replaced; pairs are added to. Errors never quote a secret. */
AC_MUST_USE ac_status setting_assign(setting_store *store, setting_slot slot, const char *text,
                                     ac_error *error);
AC_MUST_USE ac_status setting_add_element(setting_store *store, setting_list *list, const char *text,
                                          ac_error *error);
AC_MUST_USE ac_status setting_add_pair(setting_store *store, ac_pairs *pairs, const char *name,
                                       const char *value, ac_error *error);
void setting_apply_defaults(setting_store *store, const setting_group *group, void *target);
bool setting_is_set(const setting *row, const void *target);

void setting_flag(const setting *row, char name[SETTING_NAME_SIZE]);
void setting_variable(const setting *row, char name[SETTING_NAME_SIZE]);
