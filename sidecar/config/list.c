#include "config/list.h"

#include "base/buffer.h"

char *setting_list_join(setting_list list) {
    ac_buffer text = {0};
    for (size_t i = 0; i < list.count; i++)
        ac_buffer_printf(&text, "%s%s", i ? "," : "", list.items[i]);
    return text.data;
}
