/* The way from a tile's sums to y. Each choice is made once for the whole tile, so that its loads
 * wait together, and a short launch fetches few instructions. */

#define EACH_OUTPUT(r, s)                                                                          \
    EACH_OF(r, SIDE)                                                                               \
        EACH_OF(s, SIDE)

/* Where the outputs are. Those past the edge of y repeat the last one. */
struct tile_outputs {
    u32 at, row_step, step, rows, columns;
};

FUNCTION u32 output_at(STRUCT tile_outputs o, u32 r, u32 s)
{
    return o.at + smaller(r, o.rows - 1u) * o.row_step + smaller(s, o.columns - 1u) * o.step;
}

/* It may be y itself: a thread reads only what it then writes. */
FUNCTION void add_residual(STRUCT winograd_job job, STRUCT tile_outputs o, INOUT float square[7][7])
{
    u32 type = FORM_TYPE(job.args.y.form);
    o.at += job.args.y.residual_offset;
    if (type == TYPE_F32) {
        EACH_OUTPUT(r, s)
            square[r][s] += AS_FLOAT(load_residual(job, 4u, output_at(o, r, s)));
    } else {
        EACH_OUTPUT(r, s)
            square[r][s] += WIDEN(type, load_residual(job, 2u, output_at(o, r, s)));
    }
}

/* With a tail, y has the kernel's TYPE. The sums go on as they were stored. */
FUNCTION void write_residual_tile(STRUCT winograd_job job, STRUCT tile_outputs o,
                                  INOUT float square[7][7])
{
    o.at += job.args.y.residual_offset;
    EACH_OUTPUT(r, s) {
        u32 bits = AS_BITS(square[r][s]);
        if (TYPE != TYPE_F32) {
            bits = NARROW_PAIR(TYPE, square[r][s], 0.0f) & 0xFFFFu;
            square[r][s] = WIDEN_STORED(bits);
        }
        if (r < o.rows && s < o.columns)
            store_residual(job, o.at + r * o.row_step + s * o.step, bits);
    }
}

FUNCTION void mask_tile(STRUCT winograd_job job, STRUCT tile_outputs o, u32 pixel,
                        INOUT float square[7][7])
{
    o.at = MASK_OFFSET(job.args.y) + pixel;
    o.step = 1u;
    o.row_step = job.args.out_width;
    EACH_OUTPUT(r, s)
        square[r][s] = PICK(IS_KEPT(load_mask(job, output_at(o, r, s))), square[r][s], 0.0f);
}

FUNCTION void activate_tile(u32 activation, INOUT float square[7][7])
{
    if (activation == ACTIVATION_RELU) {
        EACH_OUTPUT(r, s)
            square[r][s] = activate(ACTIVATION_RELU, square[r][s]);
        return;
    }
    if (activation >= ACTIVATION_MISH) {
        EACH_OUTPUT(r, s)
            square[r][s] = mish(activation, square[r][s]);
        return;
    }
    /* The rows take turns in the first place, so that the long functions are compiled for one. */
    ROLLED
    for (u32 turn = 0u; turn < SIDE; turn++) {
        EACH_OF(s, SIDE) {
            float first = activate(activation, square[0][s]);
            EACH_OF(r, SIDE - 1u)
                square[r][s] = square[r + 1u][s];
            square[SIDE - 1u][s] = first;
        }
    }
}

FUNCTION void store_tile(STRUCT winograd_job job, STRUCT place p, float bias,
                         INOUT float square[7][7])
{
    u32 form = job.args.y.form, type = FORM_TYPE(form), width = job.args.out_width;
    u32 corner = p.top * width, plane = job.args.y.plane.value;
    u32 pixel = p.image * plane + corner + p.left;
    STRUCT tile_outputs o;
    o.at = output_index(job.args.y, pixel, p.channel);
    o.step = pixel_step(job.args.y);
    o.row_step = width * o.step;
    o.columns = width - p.left;
    o.rows = 0u;
    EACH_OF(r, SIDE)
        o.rows += PICK(corner + r * width < plane, 1u, 0u);

    float scale = 1.0f;
    if (has_form(job.args.y, FORM_SCALE))
        scale = load_scale(job, SCALE_OFFSET(job.args.y) + p.channel);
    if (has_form(job.args.y, FORM_RESIDUAL))
        add_residual(job, o, square);
    if (has_form(job.args.y, FORM_WRITES_RESIDUAL))
        write_residual_tile(job, o, square);
    EACH_OUTPUT(r, s)
        square[r][s] = square[r][s] * scale + bias;
    if (FORM_ACTIVATION(form) != 0u)
        activate_tile(FORM_ACTIVATION(form), square);
    if (has_form(job.args.y, FORM_MASK))
        mask_tile(job, o, pixel, square);
    o.at += job.args.y.offset;
    if (type == TYPE_F32) {
        EACH_OUTPUT(r, s)
            if (r < o.rows && s < o.columns)
                store_y(job, 4u, o.at + r * o.row_step + s * o.step, AS_BITS(square[r][s]));
    } else {
        EACH_OUTPUT(r, s)
            if (r < o.rows && s < o.columns)
                store_y(job, 2u, o.at + r * o.row_step + s * o.step,
                        NARROW_PAIR(type, square[r][s], 0.0f) & 0xFFFFu);
    }
}
