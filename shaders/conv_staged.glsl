// Stores a part of a tile from STAGED(at) on, where each of its `pixels` has `fours` vectors of
// sums and one of padding. `pixel` and `first` are the part's first pixel and filter. `thread`
// counts the `threads` that share the work.
void store_staged(uint pixel, uint first, uint at, uint pixels, uint fours, uint thread,
                  uint threads)
{
    uint pass = threads / fours, first_channel = group * args.filters;
    if (has_form(args.y, FORM_VECTORS)) {
        uint own = first + thread % fours * 4, end = min(pixel + pixels, args.y.pixels);
        // Only subgroups of under 32 go round more than once.
        ROLLED
        for (uint row = thread / fours; pixel + row < end && own < args.filters; row += 4 * pass) {
            vec4 sums[4];
            UNROLL
            for (uint i = 0; i < 4; i++)
                sums[i] = STAGED(at + (row + i * pass) % pixels * (fours + 1) + thread % fours);
            store_vectors((pixel + row) * args.y.pitch + first_channel + own, pass * args.y.pitch,
                          divide_up(end - pixel - row, pass), first_channel + own, sums, 4);
        }
        return;
    }
    // Neighbouring threads take what is next to each other in y.
    bool last = has_form(args.y, FORM_CHANNELS_LAST);
    ROLLED
    for (uint item = thread; item < pixels * fours; item += threads) {
        uint row = last ? item / fours : item % pixels, four = last ? item % fours : item / pixels;
        uint own = first + 4 * four;
        set_four(0, STAGED(at + row * (fours + 1) + four));
        if (pixel + row < args.y.pixels && own < args.filters)
            store_channels(pixel + row, first_channel + own, args.filters - own, 4);
    }
}
