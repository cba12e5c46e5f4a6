// Stores a part of a tile from STAGED(at) on, where each of its `pixels` has `across` vectors of
// sums and one of padding. `pixel` and `first` are the part's first pixel and filter. `thread`
// counts the `threads` that share the work.
void store_staged(uint pixel, uint first, uint at, uint pixels, uint across, uint thread,
                  uint threads)
{
    uint pass = threads / across, first_channel = group * args.filters;
    if (has_form(args.y, FORM_VECTORS)) {
        uint own = first + thread % across * 4, end = min(pixel + pixels, args.y.pixels);
        // Only subgroups of under 32 go round more than once.
        ROLLED
        for (uint row = thread / across; pixel + row < end && own < args.filters; row += 4 * pass) {
            UNROLL
            for (uint i = 0; i < 4; i++)
                fours[i] = STAGED(at + (row + i * pass) % pixels * (across + 1) + thread % across);
            store_vectors(pixel + row, pass, divide_up(end - pixel - row, pass),
                          first_channel + own, 4);
        }
        return;
    }
    // Neighbouring threads take what is next to each other in y.
    bool last = has_form(args.y, FORM_CHANNELS_LAST);
    ROLLED
    for (uint item = thread; item < pixels * across; item += threads) {
        uint row = last ? item / across : item % pixels,
             four = last ? item % across : item / pixels;
        uint own = first + 4 * four;
        set_four(0, STAGED(at + row * (across + 1) + four));
        if (pixel + row < args.y.pixels && own < args.filters)
            store_channels(pixel + row, first_channel + own, args.filters - own, 4);
    }
}
