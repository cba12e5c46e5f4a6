/* Two regions share a byte if some indices into each give the same address. That is an equation
 *
 *     step[0] * x[0] + step[1] * x[1] + ... = total,   0 <= x[i] <= most[i]
 *
 * in whole numbers. It is NP-complete in general, but the steps of slices and transposes of one
 * array leave the search only a few ways to try. */
#include "core/region.h"

/* Ways to share out a total that are tried, in about a tenth of a second at worst. */
#define MOST_TRIES 50000

/* Sorted by step. They come from two regions, so no sum of them overflows. */
struct terms {
    unsigned count;
    struct term {
        uint64_t step, most;
    } at[2 * (REGION_AXES + 1)];
};

static void add_term(struct terms *terms, uint64_t step, uint64_t most)
{
    if (!step || !most)
        return;
    unsigned place = terms->count++;
    for (; place && terms->at[place - 1].step > step; place--)
        terms->at[place] = terms->at[place - 1];
    terms->at[place] = (struct term){step, most};
}

static void remove_term(struct terms *terms, unsigned place)
{
    for (terms->count--; place < terms->count; place++)
        terms->at[place] = terms->at[place + 1];
}

/* A term whose multiples reach the step of another joins with it into one. */
static void join_terms(struct terms *terms)
{
    for (unsigned i = 0; i < terms->count; i++) {
        struct term *fine = &terms->at[i];
        for (unsigned j = i + 1; j < terms->count;) {
            uint64_t ratio = terms->at[j].step / fine->step;
            if (terms->at[j].step % fine->step || ratio - 1 > fine->most) {
                j++;
                continue;
            }
            fine->most += ratio * terms->at[j].most;
            remove_term(terms, j);
        }
    }
}

static uint64_t gcd(uint64_t a, uint64_t b)
{
    while (b) {
        uint64_t rest = a % b;
        a = b;
        b = rest;
    }
    return a;
}

/* Both factors are below the modulus, and that is below 2^63. */
static uint64_t multiply_modulo(uint64_t a, uint64_t b, uint64_t modulus)
{
    uint64_t product = 0;
    if (!__builtin_mul_overflow(a, b, &product))
        return product % modulus;
    for (product = 0; b; b /= 2, a = 2 * a % modulus)
        product = (product + b % 2 * a) % modulus;
    return product;
}

/* By Euclid's extended algorithm. The two have no common divisor. */
static uint64_t inverse_modulo(uint64_t value, uint64_t modulus)
{
    int64_t rests[] = {(int64_t)modulus, (int64_t)(value % modulus)}, factors[] = {0, 1};
    unsigned last = 1;
    for (; rests[last] > 1; last = !last) {
        factors[!last] -= rests[!last] / rests[last] * factors[last];
        rests[!last] %= rests[last];
    }
    return (uint64_t)(factors[last] < 0 ? factors[last] + (int64_t)modulus : factors[last]);
}

/* One term that has all the sums of those in a mask, and perhaps more. */
static struct term cover(const struct terms *terms, unsigned mask)
{
    uint64_t step = 0, reach = 0;
    for (unsigned i = 0; i < terms->count; i++) {
        if (mask >> i & 1) {
            step = step == 1 ? 1 : gcd(step, terms->at[i].step);
            reach += terms->at[i].step * terms->at[i].most;
        }
    }
    return step ? (struct term){step, reach / step} : (struct term){1, 0};
}

/* What some of the terms may add to the total: `count` sums, from `first` on and `period` apart. */
struct shares {
    unsigned mask;
    uint64_t first, period, count;
};

/* Solves the equation of two terms, which cover those in `part` and those in `rest`. */
static struct shares shares_of(const struct terms *terms, unsigned part, unsigned rest,
                               uint64_t total)
{
    struct term own = cover(terms, part), other = cover(terms, rest);
    uint64_t reach = other.step * other.most;
    uint64_t low = total > reach ? divide_up(total - reach, own.step) : 0;
    uint64_t high = min_u64(own.most, total / own.step);
    uint64_t common = gcd(own.step, other.step), period = other.step / common;
    if (low > high || total % common)
        return (struct shares){0};
    uint64_t residue = period <= 1
                           ? 0
                           : multiply_modulo(total / common % period,
                                             inverse_modulo(own.step / common, period), period);
    uint64_t skipped = period <= 1 ? 0 : (residue + period - low % period) % period;
    if (skipped > high - low)
        return (struct shares){0};
    return (struct shares){part, (low + skipped) * own.step, period * own.step,
                           (high - low - skipped) / max_u64(period, 1) + 1};
}

/* Cuts the terms in the mask in two, where that leaves the fewest ways to share out the total: one
 * term from the others, or the finer ones from the coarser. Between the axes of an array there are
 * at most two ways, with a carry and without. */
static struct shares best_cut(const struct terms *terms, unsigned mask, uint64_t total)
{
    struct shares best = {.count = UINT64_MAX};
    for (unsigned bit = 1; bit <= mask && best.count > 1; bit *= 2) {
        const unsigned parts[] = {mask & bit, mask & bit ? mask & (bit - 1) : 0};
        for (size_t i = 0; i < COUNT_OF(parts) && parts[i]; i++) {
            struct shares shares = shares_of(terms, parts[i], mask & ~parts[i], total);
            best = shares.count < best.count ? shares : best;
        }
    }
    return best;
}

/* NOLINTNEXTLINE(misc-no-recursion): each level has fewer terms */
static enum overlap search(const struct terms *terms, unsigned mask, uint64_t total,
                           unsigned *tries)
{
    if (!mask)
        return total ? OVERLAP_NONE : OVERLAP_FOUND;
    struct shares shares = best_cut(terms, mask, total);
    /* A single term covers itself exactly. */
    if (__builtin_popcount(mask) <= 2)
        return shares.count ? OVERLAP_FOUND : OVERLAP_NONE;
    for (uint64_t i = 0; i < shares.count; i++) {
        if (++*tries > MOST_TRIES)
            return OVERLAP_UNDECIDED;
        /* From the middle on, where each side can make up the most sums. */
        uint64_t share = shares.first + (i + shares.count / 2) % shares.count * shares.period;
        enum overlap found = search(terms, shares.mask, share, tries);
        if (found == OVERLAP_FOUND)
            found = search(terms, mask & ~shares.mask, total - share, tries);
        if (found != OVERLAP_NONE)
            return found;
    }
    return OVERLAP_NONE;
}

static enum overlap solve(struct terms *terms, uint64_t total, unsigned *tries)
{
    join_terms(terms);
    return search(terms, (1U << terms->count) - 1, total, tries);
}

static struct address address_of(const struct operand *operand)
{
    if (operand->host || !operand->place.buffer)
        return (struct address){SPACE_OF_POINTERS, (uintptr_t)operand->host};
    struct address address = operand->place.buffer->address;
    address.at += operand->place.offset;
    return address;
}

bool spans_meet(const struct operand *a, uint64_t a_bytes, const struct operand *b,
                uint64_t b_bytes)
{
    if (!a_bytes || !b_bytes || !(a->host || a->place.buffer) || !(b->host || b->place.buffer))
        return false;
    struct address of_a = address_of(a), of_b = address_of(b);
    return of_a.space == of_b.space && of_a.at < of_b.at + b_bytes && of_b.at < of_a.at + a_bytes;
}

static void add_region(struct terms *terms, const struct region *region)
{
    add_term(terms, 1, region->run - 1);
    for (unsigned i = 0; i < region->rank; i++)
        add_term(terms, region->axes[i].step, region->axes[i].count - 1);
}

/* Counted back from its last byte, b has the same steps, and so both add up. */
enum overlap overlap_between(const struct region *a, const struct region *b)
{
    uint64_t b_bytes = region_span_bytes(b);
    if (!spans_meet(&a->data, region_span_bytes(a), &b->data, b_bytes))
        return OVERLAP_NONE;
    struct terms terms = {0};
    add_region(&terms, a);
    add_region(&terms, b);
    unsigned tries = 0;
    return solve(&terms, address_of(&b->data).at + b_bytes - 1 - address_of(&a->data).at, &tries);
}

/* Two sets of indices with one address differ in a coarsest axis. There the difference is from 1 to
 * `most`, and in the finer axes from -most to most; the unknowns are those, moved to start at 0. */
enum overlap overlap_within(const struct region *region)
{
    if (!region->run)
        return OVERLAP_NONE;
    for (unsigned i = 0; i < region->rank; i++)
        if (!region->axes[i].step)
            return OVERLAP_FOUND;
    struct terms axes = {0};
    add_region(&axes, region);
    uint64_t reach = 0;
    unsigned tries = 0;
    for (unsigned i = 0; i < axes.count; reach += axes.at[i].step * axes.at[i].most, i++) {
        if (axes.at[i].step > reach)
            continue;
        struct terms terms = {0};
        for (unsigned finer = 0; finer < i; finer++)
            add_term(&terms, axes.at[finer].step, 2 * axes.at[finer].most);
        add_term(&terms, axes.at[i].step, axes.at[i].most - 1);
        enum overlap found = solve(&terms, reach - axes.at[i].step, &tries);
        if (found != OVERLAP_NONE)
            return found;
    }
    return OVERLAP_NONE;
}
