/* All ops, and their rows. */
#include "core/op.h"

#define OP(name) &op_##name,
const struct op *const all_ops[] = {
#include "ops/list.def"
    NULL};

static struct row guests[MOST_GUEST_ROWS];
static _Atomic size_t guest_count;
const struct row_list guest_rows = {guests, MOST_GUEST_ROWS};

size_t guest_row_count(void)
{
    return guest_count;
}

void guest_row_add(const struct row *row)
{
    guests[guest_count] = *row;
    guest_count++;
}

size_t row_count(void)
{
    size_t count = 0;
    for (const struct op *const *op = all_ops; *op; op++)
        count += (*op)->rows->count;
    return count;
}

const struct row *row_at(size_t number)
{
    const struct op *const *op = all_ops;
    for (; *op && number >= (*op)->rows->count; op++)
        number -= (*op)->rows->count;
    return *op ? &(*op)->rows->rows[number] : &guests[number];
}

static const struct op *locate(const struct row *row, size_t *number)
{
    const struct op *const *op = all_ops;
    for (*number = 0; *op && !op_has_row(*op, row); op++)
        *number += (*op)->rows->count;
    const struct op *owner = *op ? *op : &op_guest;
    *number += (size_t)(row - owner->rows->rows);
    return owner;
}

size_t row_number(const struct row *row)
{
    size_t number = 0;
    locate(row, &number);
    return number;
}

const struct op *row_op(const struct row *row)
{
    return locate(row, &(size_t){0});
}

size_t kernel_number(const struct kernel_spec *spec)
{
    size_t number = 0;
    while (kernel_spec_at(number) != spec)
        number++;
    return number;
}

const struct kernel_spec *kernel_spec_at(size_t number)
{
    if (number / MAX_ROW_KERNELS >= row_count() + guest_count)
        return NULL;
    const struct kernel_spec *spec =
        &row_at(number / MAX_ROW_KERNELS)->specs[number % MAX_ROW_KERNELS];
    return spec->source ? spec : NULL;
}

const struct row *row_named(const char *name, const struct device *device)
{
    bool on_cpu = device->route->backend == PK_BACKEND_CPU;
    for (size_t i = 0, count = row_count() + guest_count; i < count; i++)
        if (row_at(i)->cpu == on_cpu && strcmp(row_at(i)->name, name) == 0)
            return row_at(i);
    return NULL;
}
