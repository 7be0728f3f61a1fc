#include "config/yaml.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <yaml.h>

#include "base/text.h"
#include "config/list.h"

/* Aliases let a small file stand for a huge one, so what is read is counted too. */
enum { MAX_DEPTH = 16, MAX_ANCHORS = 1000, MAX_READ_BYTES = 8 << 20 };

typedef struct {
    setting_store *store;
    ac_bytes text;
    yaml_document_t document;
    size_t read_bytes;
    size_t line; /* Of the node last looked at. */
    ac_error *error;
} reader;

/* The struct that a map fills. */
typedef struct {
    const setting_group *group;
    void *target;
    bool *seen;
    int merges; /* How many `<<` deep; a merged key gives way to those already seen. */
} scope;

static ac_status read_struct(reader *self, const setting_group *group, void *target, const yaml_node_t *map);

static const yaml_node_t *node_at(reader *self, int index) {
    const yaml_node_t *node = yaml_document_get_node(&self->document, index);
    self->line = node->start_mark.line + 1;
    return node;
}

static bool is_null(const yaml_node_t *node) {
    if (node->type != YAML_SCALAR_NODE || node->data.scalar.style != YAML_PLAIN_SCALAR_STYLE)
        return false;
    const char *text = (const char *)node->data.scalar.value;
    return !*text || strcmp(text, "~") == 0 || strcmp(text, "null") == 0;
}

static ac_status count_read(reader *self, size_t size) {
    const size_t node_size = 16;
    self->read_bytes += size + node_size;
    return self->read_bytes <= MAX_READ_BYTES
               ? AC_OK
               : ac_fail(self->error, AC_FATAL, "its aliases expand to more than 8 MiB");
}

/* NULL after filling the error. */
static const char *text_of(reader *self, const yaml_node_t *node) {
    if (node->type != YAML_SCALAR_NODE)
        ac_fail(self->error, AC_FATAL, "expected a single value, not a list or a map");
    else if (!ac_utf8_valid(node->data.scalar.value, node->data.scalar.length))
        ac_fail(self->error, AC_FATAL, "a value holds a NUL");
    else if (count_read(self, node->data.scalar.length) == AC_OK)
        return (const char *)node->data.scalar.value;
    return NULL;
}

/* Adds a value, or each of a list's, to `list` or else to `pairs` under `name`. */
static ac_status read_elements(reader *self, const yaml_node_t *node, setting_list *list, ac_pairs *pairs,
                               const char *name) {
    bool many = node->type == YAML_SEQUENCE_NODE;
    ptrdiff_t count = many ? node->data.sequence.items.top - node->data.sequence.items.start : 1;
    for (ptrdiff_t i = 0; i < count; i++) {
        const char *text = text_of(self, many ? node_at(self, node->data.sequence.items.start[i]) : node);
        if (!text)
            return AC_FATAL;
        self->read_bytes += strlen(name);
        AC_TRY(list ? setting_add_element(self->store, list, text, self->error)
                    : setting_add_pair(self->store, pairs, name, text, self->error));
    }
    return AC_OK;
}

static ac_status read_pairs(reader *self, const yaml_node_t *map, ac_pairs *pairs) {
    for (yaml_node_pair_t *pair = map->data.mapping.pairs.start; pair < map->data.mapping.pairs.top; pair++) {
        const char *name = text_of(self, node_at(self, pair->key));
        if (!name)
            return AC_FATAL;
        const yaml_node_t *value = node_at(self, pair->value);
        if (value->type == YAML_SEQUENCE_NODE &&
            value->data.sequence.items.top == value->data.sequence.items.start)
            return ac_fail(self->error, AC_FATAL, "the list of \"%s\" is empty", name);
        AC_TRY(read_elements(self, value, NULL, pairs, name));
    }
    return AC_OK;
}

static ac_status read_item(reader *self, const setting_group *group, setting_items *items,
                           const yaml_node_pair_t *pair) {
    const char *name = text_of(self, node_at(self, pair->key));
    if (!name)
        return AC_FATAL;
    size_t line = self->line;
    char *item = items->items;
    for (size_t i = 0; i < items->count; i++, item += group->struct_size)
        if (strcmp(*(const char **)item, name) == 0)
            return ac_fail(self->error, AC_FATAL, "\"%s\" is given twice", name);
    items->count++;
    *(const char **)item = setting_store_keep(self->store, ac_strdup(name));
    setting_apply_defaults(self->store, group, item);
    AC_TRY(read_struct(self, group, item, node_at(self, pair->value)));
    self->line = line;
    for (const setting *row = group->settings; row < group->settings + group->count; row++)
        if (row->required && !setting_is_set(row, item))
            return ac_fail(self->error, AC_FATAL, "\"%s\" needs the key \"%s\"", name, row->key);
    return AC_OK;
}

static ac_status read_items(reader *self, const yaml_node_t *map, const setting_group *group,
                            setting_items *items) {
    ptrdiff_t count = map->data.mapping.pairs.top - map->data.mapping.pairs.start;
    if (count > SETTING_MAX_ELEMENTS)
        return ac_fail(self->error, AC_FATAL, "it has more than %d entries", SETTING_MAX_ELEMENTS);
    *items = (setting_items){setting_store_keep(self->store, ac_alloc(count, group->struct_size)), 0};
    for (ptrdiff_t i = 0; i < count; i++)
        AC_TRY(read_item(self, group, items, &map->data.mapping.pairs.start[i]));
    return AC_OK;
}

static ac_status read_value(reader *self, setting_slot slot, const yaml_node_t *node) {
    setting_kind kind = slot.row->kind;
    if (kind == SETTING_ITEMS && node->type == YAML_MAPPING_NODE)
        return read_items(self, node, slot.row->group, slot.member);
    if (kind == SETTING_PAIRS && node->type == YAML_MAPPING_NODE)
        return read_pairs(self, node, slot.member);
    if (kind == SETTING_LIST && node->type == YAML_SEQUENCE_NODE) {
        *(setting_list *)slot.member = (setting_list){0};
        return read_elements(self, node, slot.member, NULL, "");
    }
    if (slot.row->joins && node->type == YAML_SEQUENCE_NODE) {
        setting_list list = {0};
        AC_TRY(read_elements(self, node, &list, NULL, ""));
        *(const char **)slot.member = setting_store_keep(self->store, setting_list_join(list));
        return AC_OK;
    }
    const char *text = kind == SETTING_ITEMS ? "" : text_of(self, node);
    return text ? setting_assign(self->store, slot, text, self->error) : AC_FATAL;
}

static bool is_section(const setting_group *group, const char *key) {
    for (size_t i = 0, size = strlen(key); i < group->count; i++)
        if (strncasecmp(group->settings[i].key, key, size) == 0 && group->settings[i].key[size] == '.')
            return true;
    return false;
}

static ac_status read_map(reader *self, const scope *into, const char *prefix, const yaml_node_t *map);

/* A mistyped section is told by its first key. */
static ac_status fail_unknown(reader *self, const setting_group *group, const char *key, int value_index) {
    const yaml_node_t *value = yaml_document_get_node(&self->document, value_index);
    const yaml_node_t *first = NULL;
    if (value->type == YAML_MAPPING_NODE && value->data.mapping.pairs.top > value->data.mapping.pairs.start)
        first = yaml_document_get_node(&self->document, value->data.mapping.pairs.start->key);
    char longer[2 * SETTING_NAME_SIZE] = "";
    if (first && first->type == YAML_SCALAR_NODE)
        (void)snprintf(longer, sizeof longer, "%s.%s", key, (const char *)first->data.scalar.value);
    char close[SETTING_NAME_SIZE];
    setting_fail_unknown("key", key, self->error);
    if ((*longer && setting_suggest(group, longer, close)) || setting_suggest(group, key, close))
        ac_hint(self->error, "did you mean \"%s\"?", close);
    return AC_FATAL;
}

static ac_status read_key(reader *self, const scope *into, const char *key, int value_index) {
    setting_slot slot = setting_find(into->group, into->target, key);
    if (!slot.row && is_section(into->group, key))
        return read_map(self, into, key, node_at(self, value_index));
    if (!slot.row)
        return fail_unknown(self, into->group, key, value_index);
    bool *seen = &into->seen[slot.row - into->group->settings];
    if (*seen)
        return into->merges ? AC_OK : ac_fail(self->error, AC_FATAL, "\"%s\" is given twice", slot.row->key);
    *seen = true;
    const yaml_node_t *value = node_at(self, value_index);
    if (!is_null(value) && read_value(self, slot, value) != AC_OK)
        return ac_wrap(self->error, "%s", key);
    return AC_OK;
}

/* The value of `<<`: a map, or a list of them. */
static ac_status merge(reader *self, scope into, const char *prefix, const yaml_node_t *node) {
    if (++into.merges > MAX_DEPTH)
        return ac_fail(self->error, AC_FATAL, "merged more than %d deep", MAX_DEPTH);
    if (node->type != YAML_SEQUENCE_NODE)
        return read_map(self, &into, prefix, node);
    for (yaml_node_item_t *item = node->data.sequence.items.start; item < node->data.sequence.items.top;
         item++) {
        AC_TRY(count_read(self, 0));
        AC_TRY(read_map(self, &into, prefix, node_at(self, *item)));
    }
    return AC_OK;
}

static ac_status read_map(reader *self, const scope *into, const char *prefix, const yaml_node_t *map) {
    if (is_null(map))
        return AC_OK;
    if (map->type != YAML_MAPPING_NODE)
        return ac_fail(self->error, AC_FATAL, "expected lines of the form \"key: value\"");
    int merged = 0;
    for (yaml_node_pair_t *pair = map->data.mapping.pairs.start; pair < map->data.mapping.pairs.top; pair++) {
        const char *name = text_of(self, node_at(self, pair->key));
        if (!name)
            return AC_FATAL;
        char key[SETTING_NAME_SIZE];
        (void)snprintf(key, sizeof key, "%s%s%s", prefix, *prefix ? "." : "", name);
        if (strcmp(name, "<<") != 0)
            AC_TRY(read_key(self, into, key, pair->value));
        else if (merged)
            return ac_fail(self->error, AC_FATAL, "\"<<\" is given twice; give it a list");
        else
            merged = pair->value;
    }
    return merged ? merge(self, *into, prefix, node_at(self, merged)) : AC_OK;
}

static ac_status read_struct(reader *self, const setting_group *group, void *target, const yaml_node_t *map) {
    scope into = {group, target, ac_alloc(group->count, sizeof(bool)), 0};
    ac_status status = read_map(self, &into, "", map);
    free(into.seen);
    return status;
}

static ac_status fail_syntax(reader *self, const yaml_parser_t *parser) {
    const char *text = self->text.data;
    bool undecodable = parser->error == YAML_READER_ERROR; /* It has an offset, and no line. */
    self->line = parser->problem_mark.line + 1;
    for (size_t i = 0; undecodable && i < AC_MIN(parser->problem_offset, self->text.size); i++)
        self->line += text[i] == '\n';
    ac_fail(self->error, AC_FATAL, "not valid YAML: %s", parser->problem);
    if (undecodable)
        return ac_hint(self->error, "save the file as UTF-8");
    static const ac_pair suspects[] = {{"```", "remove the lines with ```"},
                                       {"\xc2\xa0", "replace the no-break spaces with plain ones"},
                                       {"\n\t", "indent with spaces, not tabs"}};
    for (size_t i = 0; i < AC_COUNT(suspects); i++)
        if (memmem(text, self->text.size, suspects[i].name, strlen(suspects[i].name)))
            return ac_hint(self->error, "%s", suspects[i].value);
    return AC_FATAL;
}

static bool has_anchor(const yaml_event_t *event) {
    return (event->type == YAML_SCALAR_EVENT && event->data.scalar.anchor) ||
           (event->type == YAML_SEQUENCE_START_EVENT && event->data.sequence_start.anchor) ||
           (event->type == YAML_MAPPING_START_EVENT && event->data.mapping_start.anchor);
}

/* libyaml takes quadratic time on deep nesting and on many anchors, so these are checked before it builds. */
static ac_status check_shape(reader *self, yaml_parser_t *parser) {
    int depth = 0;
    int documents = 0;
    int anchors = 0;
    for (yaml_event_type_t type = YAML_NO_EVENT; type != YAML_STREAM_END_EVENT;) {
        yaml_event_t event;
        if (!yaml_parser_parse(parser, &event))
            return fail_syntax(self, parser);
        type = event.type;
        self->line = event.start_mark.line + 1;
        anchors += has_anchor(&event);
        yaml_event_delete(&event);
        depth += type == YAML_MAPPING_START_EVENT || type == YAML_SEQUENCE_START_EVENT;
        depth -= type == YAML_MAPPING_END_EVENT || type == YAML_SEQUENCE_END_EVENT;
        if (depth > MAX_DEPTH)
            return ac_fail(self->error, AC_FATAL, "nested more than %d deep", MAX_DEPTH);
        if (anchors > MAX_ANCHORS)
            return ac_fail(self->error, AC_FATAL, "it has more than %d anchors", MAX_ANCHORS);
        if (type == YAML_DOCUMENT_START_EVENT && documents++)
            return ac_fail(self->error, AC_FATAL,
                           "a second document begins here; the file may hold only one");
    }
    return AC_OK;
}

static ac_status load_document(reader *self, yaml_parser_t *parser) {
    return yaml_parser_load(parser, &self->document) ? AC_OK : fail_syntax(self, parser);
}

static ac_status parse(reader *self, ac_status (*pass)(reader *, yaml_parser_t *)) {
    yaml_parser_t parser;
    if (!yaml_parser_initialize(&parser))
        abort();
    yaml_parser_set_input_string(&parser, self->text.data, self->text.size);
    ac_status status = pass(self, &parser);
    yaml_parser_delete(&parser);
    return status;
}

ac_status settings_from_yaml(setting_store *store, const setting_group *group, void *target,
                             const char *file_name, ac_bytes text, ac_error *error) {
    reader self = {.store = store, .text = text, .error = error};
    ac_status status = parse(&self, check_shape);
    if (status == AC_OK)
        status = parse(&self, load_document);
    if (status == AC_OK && yaml_document_get_root_node(&self.document))
        status = read_struct(&self, group, target, node_at(&self, 1));
    yaml_document_delete(&self.document);
    return status == AC_OK ? AC_OK : ac_wrap(error, "%s:%zu", file_name, self.line);
}
