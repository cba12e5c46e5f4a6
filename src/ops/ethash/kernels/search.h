/* The search, one nonce for each thread, which does the Keccak at either end alone.
 *
 * In between, a team of 8 neighbours works through its 8 nonces, MIXES (4 or 8) at a time. Each
 * thread holds 16 bytes of every mix, so the team reads whole pages of 128 bytes, with MIXES loads
 * in flight in each thread. The thread that holds the word that picks the next pages publishes
 * them; two buffers take turns, so an access needs one barrier. No thread leaves early, and none
 * makes more than 1,024 loop trips, the lowest cap that a rule can set.
 *
 * The including file provides steps.h, THREADS, MIXES and these, as it does for dataset.h:
 *   dataset  u32x4                  report  u32; see args.h
 *   seeds    u32x4[4 THREADS], shared: part p of thread t's seed is at p THREADS + t
 *   digests  u32[8 THREADS], shared, likewise
 *   pages    u32x4[THREADS / 2], shared */

/* The index counts modulo 4. */
FUNCTION u32 word_of(u32x4 v, u32 index)
{
    u32 x = v.x, y = v.y, z = v.z, w = v.w;
    u32 low = (index & 1u) == 0u ? x : y, high = (index & 1u) == 0u ? z : w;
    return (index & 2u) == 0u ? low : high;
}

FUNCTION void make_seed(MEMORY_PARAMETERS STRUCT ethash_search_args args, u32 index)
{
    u32 words[24];
    UNROLL
    for (u32 i = 0u; i < 8u; i++)
        words[i] = args.header[i];
    u64 nonce = add64(join(args.nonce_low, args.nonce_high), join(index, 0u));
    words[8] = low_word(nonce);
    words[9] = high_word(nonce);
    keccak512(words, 10u);
    UNROLL
    for (u32 i = 0u; i < 16u; i += 4u)
        seeds[i / 4u * THREADS + thread_index()] =
            four(words[i], words[i + 1u], words[i + 2u], words[i + 3u]);
}

FUNCTION u32x4 fnv4(u32x4 a, u32x4 b)
{
    return four(fnv(a.x, b.x), fnv(a.y, b.y), fnv(a.z, b.z), fnv(a.w, b.w));
}

/* For the nonces of MIXES threads, from thread `first` on. A trip ends with its loads and the next
 * one uses them: otherwise ptxas saves registers by waiting for some before it starts the rest. */
FUNCTION void mix_pages(MEMORY_PARAMETERS STRUCT ethash_modulus page_count, u32 first)
{
    u32 member = thread_index() % ETHASH_TEAM;
    u32x4 mixes[MIXES], loaded[MIXES];
    u32 heads[MIXES], next[MIXES];
    UNROLL
    for (u32 m = 0u; m < MIXES; m++) {
        mixes[m] = four(0u, 0u, 0u, 0u); /* fnv(0, seed) is the seed */
        loaded[m] = seeds[member % 4u * THREADS + first + m];
        heads[m] = seeds[first + m].x;
    }
    ROLLED
    for (u32 access = 0u; access < ETHASH_ACCESSES; access++) {
        UNROLL
        for (u32 m = 0u; m < MIXES; m++)
            mixes[m] = fnv4(mixes[m], loaded[m]);
        u32 slot = (access % 2u * THREADS + first) / 4u;
        if (member == access / 4u % ETHASH_TEAM) {
            UNROLL
            for (u32 m = 0u; m < MIXES; m++)
                next[m] = reduce(fnv(access ^ heads[m], word_of(mixes[m], access)), page_count);
            UNROLL
            for (u32 m = 0u; m < MIXES; m += 4u)
                pages[slot + m / 4u] = four(next[m], next[m + 1u], next[m + 2u], next[m + 3u]);
        }
        BARRIER();
        UNROLL
        for (u32 m = 0u; m < MIXES; m++)
            loaded[m] = dataset[word_of(pages[slot + m / 4u], m) * ETHASH_TEAM + member];
    }
    UNROLL
    for (u32 m = 0u; m < MIXES; m++) {
        u32x4 mix = fnv4(mixes[m], loaded[m]);
        digests[member * THREADS + first + m] = fnv(fnv(fnv(mix.x, mix.y), mix.z), mix.w);
    }
}

FUNCTION bool meets_target(MEMORY_PARAMETERS STRUCT ethash_search_args args, u32 index)
{
    u32 words[24];
    UNROLL
    for (u32 i = 0u; i < 16u; i++)
        words[i] = word_of(seeds[i / 4u * THREADS + thread_index()], i);
    UNROLL
    for (u32 i = 0u; i < 8u; i++)
        words[16u + i] = digests[i * THREADS + thread_index()];
    keccak256(words, 24u);
    if (index == args.canary) {
        report[0] = words[0];
        report[1] = words[1];
    }
    bool meets = true;
    UNROLL
    for (u32 i = 0u; i < 8u; i++) {
        u32 word = swap32(words[7u - i]);
        meets = word == args.target[7u - i] ? meets : word < args.target[7u - i];
    }
    return meets && index < args.count;
}

FUNCTION void search(MEMORY_PARAMETERS STRUCT ethash_search_args args)
{
    u32 thread = thread_index(), index = group_index(args.first_group) * THREADS + thread;
    make_seed(MEMORY args, index);
    BARRIER();
    ROLLED
    for (u32 done = 0u; done < ETHASH_TEAM; done += MIXES)
        mix_pages(MEMORY args.pages, thread - thread % ETHASH_TEAM + done);
    BARRIER();
    bool meets = meets_target(MEMORY args, index);
    digests[thread] = meets ? 1u << thread % ETHASH_PAIR_NONCES : 0u;
    BARRIER();
    if (thread % ETHASH_PAIR_NONCES == 0u && index < args.count) {
        u32 hits = 0u, pair = index / ETHASH_PAIR_NONCES;
        UNROLL
        for (u32 i = 0u; i < ETHASH_PAIR_NONCES; i++)
            hits |= digests[thread + i];
        report[2u + 2u * pair] = hits;
        report[3u + 2u * pair] = args.stamp + pair;
    }
}
