#include "recipes/push/rows.h"

#define BOM "\xef\xbb\xbf"
#define NO_BREAK_SPACE "\xc2\xa0"
#define HEADER_LINES_MAX 100
#define IDENTIFIER_MAX 1024
#define DIGITS "0123456789"

void zkr__rows_open(struct zkr__rows *rows, struct zkr__layout *layout, int64_t first_line)
{
    *rows = (struct zkr__rows){.layout = layout, .line = first_line};
    rows->device.names = rows->names;
    rows->device.values = rows->values;
}

static void drop_parser(struct zkr__rows *rows)
{
    if (rows->parser_made)
        csv_free(&rows->parser);
    rows->parser_made = false;
}

void zkr__rows_close(struct zkr__rows *rows)
{
    drop_parser(rows);
    cJSON_Delete(rows->object);
    rows->object = NULL;
    zkr__text_free(&rows->pending);
    zkr__text_free(&rows->cells);
}

static size_t blank_at(const char *bytes, size_t size, bool at_end)
{
    if (size && (bytes[at_end ? size - 1 : 0] == ' ' || bytes[at_end ? size - 1 : 0] == '\t'))
        return 1;
    return size >= 2 && memcmp(bytes + (at_end ? size - 2 : 0), NO_BREAK_SPACE, 2) == 0 ? 2 : 0;
}

static void on_cell(void *cell, size_t size, void *context)
{
    struct zkr__rows *rows = context;
    const char *bytes = cell;
    for (size_t blank; (blank = blank_at(bytes, size, false)); size -= blank)
        bytes += blank;
    for (size_t blank; (blank = blank_at(bytes, size, true));)
        size -= blank;
    if (rows->cell_count == ZKR__COLUMNS_MAX) {
        rows->overflows |= size > 0;
        return;
    }
    rows->starts[rows->cell_count++] = rows->cells.size;
    zkr__text_add(&rows->cells, bytes, size);
    zkr__text_add(&rows->cells, "", 1);
}

static void on_row(int terminator, void *context)
{
    (void)terminator;
    ((struct zkr__rows *)context)->row_ended = true;
}

static void begin_row(struct zkr__rows *rows)
{
    zkr__text_clear(&rows->cells);
    rows->cell_count = rows->row_size = 0;
    rows->row_ended = rows->overflows = false;
    rows->fault = ZKR__FAULT_NONE;
    rows->device.row = rows->line;
    rows->device.count = 0;
}

static const char *cell(const struct zkr__rows *rows, size_t index)
{
    return rows->cells.failed ? "" : rows->cells.bytes + rows->starts[index];
}

/* Strictly, since otherwise a quote that is not closed swallows the rows after it. */
static bool split(struct zkr__rows *rows, char separator, const char *line, size_t size)
{
    if (!rows->parser_made) {
        csv_init(&rows->parser, CSV_STRICT);
        csv_set_delim(&rows->parser, (unsigned char)separator);
        rows->parser_made = true;
    }
    bool parsed = csv_parse(&rows->parser, line, size, on_cell, on_row, rows) == size &&
                  csv_parse(&rows->parser, "\n", 1, on_cell, on_row, rows) == 1;
    if (!parsed)
        drop_parser(rows);
    return parsed;
}

static bool has_column(const cJSON *columns, const char *name)
{
    const cJSON *column;
    cJSON_ArrayForEach (column, columns)
        if (strcmp(column->valuestring, name) == 0)
            return true;
    return false;
}

static int try_header(struct zkr__rows *rows, char separator, const char *line, size_t size)
{
    begin_row(rows);
    bool whole = split(rows, separator, line, size) && rows->row_ended;
    drop_parser(rows);
    cJSON *columns = cJSON_CreateArray();
    char name[ZKR__FIELD_SIZE], twice[ZKR__FIELD_SIZE] = "";
    bool made = columns && !rows->cells.failed;
    for (size_t i = 0; whole && made && i < rows->cell_count; i++) {
        zkr__field_name(cell(rows, i), strlen(cell(rows, i)), name);
        if (name[0] && has_column(columns, name))
            memcpy(twice, name, sizeof name);
        made = cJSON_AddItemToArray(columns, cJSON_CreateString(name));
    }
    if (!made || !has_column(columns, "user_id") || !has_column(columns, "token")) {
        cJSON_Delete(columns);
        return made ? ZKR_OK : zkr__no_memory();
    }
    *rows->layout = (struct zkr__layout){ZKR__CSV, separator, rows->line, columns};
    if (rows->overflows)
        return zkr_fail(ZKR_ELIMIT, "the header has more than %d columns", ZKR__COLUMNS_MAX);
    return twice[0] ? zkr_fail(ZKR_EFORMAT, "the header has the column \"%s\" twice", twice)
                    : ZKR_OK;
}

static int no_header(void)
{
    return zkr_fail(ZKR_EFORMAT,
                    "no header with the columns user_id and token was found in the first %d lines",
                    HEADER_LINES_MAX);
}

static int find_layout(struct zkr__rows *rows, const char *line, size_t size)
{
    char first = line[strspn(line, " \t")];
    if (first == '{') {
        rows->layout->syntax = ZKR__JSON_LINES;
        rows->layout->header_line = rows->line - 1;
        return ZKR_OK;
    }
    if (first == '[' && strchr("{", line[strspn(line, " \t[")]))
        return zkr_fail(ZKR_EFORMAT, "this is a JSON array; export one object on each line");
    int rc = ZKR_OK;
    for (const char *separator = ",;\t|"; *separator && !rc && !rows->layout->syntax; separator++)
        rc = try_header(rows, *separator, line, size);
    return rc || rows->layout->syntax || rows->line < HEADER_LINES_MAX ? rc : no_header();
}

static bool was_rounded(const char *text)
{
    const char *exponent = text + strspn(text, DIGITS ".,");
    return exponent != text && strncasecmp(exponent, "e+", 2) == 0 && exponent[2] &&
           !exponent[2 + strspn(exponent + 2, DIGITS)];
}

static enum zkr__fault check_identity(const zkr_push_device *device)
{
    const char *token = zkr_push_field(device, "token"), *user = zkr_push_field(device, "user_id");
    size_t length = 0;
    while (token[length] > ' ' && token[length] < 0x7f)
        length++;
    if (!token[0])
        return ZKR__FAULT_NO_TOKEN;
    if (!user[0])
        return ZKR__FAULT_NO_USER;
    if (token[length] || length > IDENTIFIER_MAX || strlen(user) > IDENTIFIER_MAX)
        return ZKR__FAULT_TOKEN;
    return was_rounded(token) || was_rounded(user) ? ZKR__FAULT_ROUNDED : ZKR__FAULT_NONE;
}

static void complete_csv_row(struct zkr__rows *rows)
{
    size_t count = 0;
    for (const cJSON *column = rows->layout->columns->child; column; column = column->next) {
        rows->names[count] = column->valuestring;
        rows->values[count] = count < rows->cell_count ? cell(rows, count) : "";
        count++;
    }
    rows->device.count = count;
    for (size_t i = count; i < rows->cell_count; i++)
        rows->overflows |= cell(rows, i)[0] != '\0';
    rows->fault = rows->overflows ? ZKR__FAULT_CELLS : check_identity(&rows->device);
    bool empty = rows->cells.size == rows->cell_count && !rows->overflows;
    /* Exports that were joined repeat their header. */
    rows->ready = !empty && strcasecmp(zkr_push_field(&rows->device, "token"), "token") != 0;
}

static int open_quote(const struct zkr__rows *rows)
{
    return zkr_fail(ZKR_EFORMAT, "line %lld: a quote opens here and is not closed properly",
                    (long long)rows->row_line);
}

static int read_csv_line(struct zkr__rows *rows, const char *line, size_t size)
{
    if (!rows->row_line) {
        if (!line[strspn(line, " \t")] && (rows->layout->separator != '\t' || !strchr(line, '\t')))
            return ZKR_OK;
        begin_row(rows);
        rows->row_line = rows->line;
    }
    rows->row_size += size + 2;
    if (!split(rows, rows->layout->separator, line, size)) {
        if (rows->row_line != rows->line)
            return open_quote(rows);
        rows->fault = ZKR__FAULT_QUOTE;
        rows->ready = true;
    } else if (rows->row_ended) {
        complete_csv_row(rows);
    } else {
        return rows->row_size > ZKR__ROW_MAX ? open_quote(rows) : ZKR_OK;
    }
    rows->row_line = 0;
    return ZKR_OK;
}

static void add_json_value(struct zkr__rows *rows, const char *name, const cJSON *item)
{
    int64_t whole;
    char number[24], *printed = NULL;
    const char *text = cJSON_IsNull(item) ? "" : item->valuestring;
    if (cJSON_IsNumber(item)) {
        if (zkr__record_integer(rows->object, item->string, &whole) && whole <= ZKR__KEY_MAX) {
            snprintf(number, sizeof number, "%lld", (long long)whole);
            text = number;
        } else if (!strcmp(name, "user_id") || !strcmp(name, "token") || !strcmp(name, "version")) {
            rows->fault = ZKR__FAULT_NUMBER;
        }
    }
    if (!text)
        text = printed = cJSON_PrintUnformatted(item);
    rows->cells.failed |= !text;
    on_cell((char *)text, text ? strlen(text) : 0, rows);
    free(printed);
}

static void read_json_line(struct zkr__rows *rows, const char *line)
{
    begin_row(rows);
    if (rows->layout->syntax == ZKR__KEYED) {
        char *rest;
        rows->device.row = strtoll(line, &rest, 10);
        line = rest;
    }
    cJSON_Delete(rows->object);
    rows->object = strstr(line, "\\u0000") ? NULL : cJSON_ParseWithOpts(line, NULL, true);
    rows->ready = true;
    if (!rows->object || !cJSON_IsObject(rows->object) ||
        cJSON_GetArraySize(rows->object) > ZKR__COLUMNS_MAX) {
        rows->fault = ZKR__FAULT_JSON;
        return;
    }
    size_t name_starts[ZKR__COLUMNS_MAX], count = 0;
    for (const cJSON *item = rows->object->child; item; item = item->next) {
        char name[ZKR__FIELD_SIZE];
        zkr__field_name(item->string, strlen(item->string), name);
        name_starts[count++] = rows->cells.size;
        zkr__text_add(&rows->cells, name, strlen(name) + 1);
        add_json_value(rows, name, item);
    }
    for (size_t i = 0; i < count && !rows->cells.failed; i++) {
        rows->names[i] = rows->cells.bytes + name_starts[i];
        rows->values[i] = cell(rows, i);
        for (size_t k = 0; k < i; k++)
            if (strcmp(rows->names[k], rows->names[i]) == 0)
                rows->fault = ZKR__FAULT_JSON;
        rows->device.count++;
    }
    if (!rows->fault)
        rows->fault = check_identity(&rows->device);
}

static int check_text(const struct zkr__rows *rows, const char *line, size_t size)
{
    if (strlen(line) != size)
        return zkr_fail(ZKR_EFORMAT,
                        "line %lld has NUL bytes, as UTF-16, a workbook or an archive does; save "
                        "it as CSV UTF-8",
                        (long long)rows->line);
    if (!zkr__is_utf8(line, size))
        return zkr_fail(ZKR_EFORMAT, "line %lld is not UTF-8; save the file as CSV UTF-8",
                        (long long)rows->line);
    return ZKR_OK;
}

static int read_line(struct zkr__rows *rows)
{
    const char *line = rows->pending.bytes;
    size_t size = rows->pending.size;
    if (rows->pending.failed)
        return zkr__no_memory();
    if (strncmp(line, BOM, strlen(BOM)) == 0) {
        line += strlen(BOM);
        size -= strlen(BOM);
    }
    int rc = check_text(rows, line, size);
    if (!rc && !rows->layout->syntax)
        rc = find_layout(rows, line, size);
    if (!rc && rows->layout->syntax == ZKR__CSV && rows->line > rows->layout->header_line)
        rc = read_csv_line(rows, line, size);
    if (!rc && rows->layout->syntax > ZKR__CSV && rows->line > rows->layout->header_line &&
        line[strspn(line, " \t")])
        read_json_line(rows, line);
    rows->pending.size = 0;
    rows->line++;
    return !rc && rows->cells.failed ? zkr__no_memory() : rc;
}

int zkr__rows_feed(struct zkr__rows *rows, const char **bytes, const char *end)
{
    const char *start = *bytes, *at = start;
    bool ends_crlf = rows->after_cr && *at == '\n';
    rows->ready = rows->after_cr = false;
    if (ends_crlf) {
        ++*bytes;
        return ZKR_OK;
    }
    while (at < end && *at != '\n' && *at != '\r')
        at++;
    if (rows->pending.size + (size_t)(at - start) > ZKR__ROW_MAX)
        return zkr_fail(ZKR_ELIMIT, "line %lld is longer than %d bytes", (long long)rows->line,
                        ZKR__ROW_MAX);
    zkr__text_add(&rows->pending, start, (size_t)(at - start));
    *bytes = at + (at < end);
    if (at == end)
        return ZKR_OK;
    rows->after_cr = *at == '\r';
    return read_line(rows);
}

int zkr__rows_finish(struct zkr__rows *rows)
{
    rows->ready = false;
    int rc = rows->pending.size || rows->pending.failed ? read_line(rows) : ZKR_OK;
    if (!rc && rows->row_line)
        return open_quote(rows);
    return rc || rows->layout->syntax ? rc : no_header();
}

int zkr__rows_next(struct zkr__rows *rows, const struct zkr__text *text, size_t *at)
{
    while (*at < text->size) {
        const char *bytes = text->bytes + *at;
        int rc = zkr__rows_feed(rows, &bytes, text->bytes + text->size);
        *at = (size_t)(bytes - text->bytes);
        if (rc || rows->ready)
            return rc;
    }
    return zkr__rows_finish(rows);
}

bool zkr__rows_between(const struct zkr__rows *rows)
{
    return rows->layout->syntax && !rows->pending.size && !rows->row_line;
}
