#include "pg/value.h"

#include <endian.h>
#include <stdlib.h>
#include <string.h>

/* Dimensions, a flag for nulls and the element type, then the size and lower bound of the one dimension. */
enum { ARRAY_HEADER_SIZE = 20 };

static int64_t read_big_endian(const uint8_t *bytes, size_t size) {
    uint64_t number = size && bytes[0] >= 0x80 ? UINT64_MAX : 0;
    for (size_t i = 0; i < size; i++)
        number = number << 8 | bytes[i];
    return (int64_t)number;
}

int64_t ac_pg_int(const PGresult *rows, int row, int column) {
    const char *value = PQgetvalue(rows, row, column);
    if (PQfformat(rows, column) == 0)
        return strtoll(value, NULL, 10);
    return read_big_endian((const uint8_t *)value, PQgetlength(rows, row, column));
}

bool ac_pg_bool(const PGresult *rows, int row, int column) {
    char value = *PQgetvalue(rows, row, column);
    return value == 't' || value == 1;
}

const char *ac_pg_text(const PGresult *rows, int row, int column) {
    return PQgetisnull(rows, row, column) ? NULL : PQgetvalue(rows, row, column);
}

ac_bytes ac_pg_bytes(const PGresult *rows, int row, int column) {
    return (ac_bytes){ac_pg_text(rows, row, column), PQgetlength(rows, row, column)};
}

int64_t ac_pg_wall_us(const PGresult *rows, int row, int column) {
    const int64_t year_2000_us = 946684800000000;
    return ac_pg_int(rows, row, column) + year_2000_us;
}

static void reserve_header(ac_pg_array *array) {
    if (array->buffer.size == 0)
        ac_buffer_add(&array->buffer, (char[ARRAY_HEADER_SIZE]){0}, ARRAY_HEADER_SIZE);
}

void ac_pg_array_add(ac_pg_array *array, ac_bytes element) {
    reserve_header(array);
    uint32_t size = htobe32(element.data ? (uint32_t)element.size : UINT32_MAX);
    ac_buffer_add(&array->buffer, &size, sizeof size);
    if (element.data)
        ac_buffer_add(&array->buffer, element.data, element.size);
    array->count++;
}

void ac_pg_array_add_int(ac_pg_array *array, int64_t element) {
    uint64_t bytes = htobe64(element);
    size_t size = array->type == AC_PG_INT4 ? 4 : 8;
    ac_pg_array_add(array, (ac_bytes){(char *)&bytes + sizeof bytes - size, size});
}

ac_bytes ac_pg_array_bytes(ac_pg_array *array) {
    reserve_header(array);
    uint32_t header[] = {htobe32(1), htobe32(1), htobe32(array->type), htobe32(array->count), htobe32(1)};
    memcpy(array->buffer.data, header, sizeof header);
    return (ac_bytes){array->buffer.data, array->buffer.size};
}

ac_bytes ac_pg_elements(ac_bytes array) {
    if (array.size < ARRAY_HEADER_SIZE)
        return (ac_bytes){0};
    size_t dimensions = (size_t)read_big_endian(array.data, 4);
    size_t header_size = AC_MIN(12 + 8 * dimensions, array.size);
    return (ac_bytes){(const char *)array.data + header_size, array.size - header_size};
}

bool ac_pg_elements_next(ac_bytes *elements, ac_bytes *element) {
    if (elements->size < 4)
        return false;
    const char *data = (const char *)elements->data + 4;
    int64_t size = read_big_endian(elements->data, 4);
    *element = size < 0 ? (ac_bytes){0} : (ac_bytes){data, AC_MIN((size_t)size, elements->size - 4)};
    *elements = (ac_bytes){data + element->size, elements->size - 4 - element->size};
    return true;
}
