/* The argument blocks of the convolution kernels; valid as C, CUDA, OpenCL C and GLSL. Offsets and
 * steps count elements, unless said otherwise. */
#ifndef STRUCT
#define STRUCT struct /* GLSL names a type without the word */
#endif

/* A number to divide by; see quotient() in indices.h. */
struct divisor {
    u32 value, magic;
};

/* The parts of conv_output's `form`. Types and activations are those of gemm/element.h. */
#define FORM_TYPE(form) ((form) % 16u)
#define FORM_BIAS_TYPE(form) ((form) / 256u % 16u)
#define FORM_RESIDUAL 0x10000u
#define FORM_CHANNELS_LAST 0x20000u
#define FORM_VECTORS 0x40000u /* channels last, in aligned fours */
/* Only for the implicit GEMMs and Winograd, and with FORM_VECTORS. */
#define FORM_WRITES_RESIDUAL 0x1000u
#define FORM_SCALE 0x2000u
#define FORM_MASK 0x4000u
#define FORM_TURNED_WEIGHTS 0x80000u /* Winograd's have a row for each channel */
#define FORM_INPUT_TYPE(form) ((form) / 0x100000u % 16u) /* for the baseline and Winograd */
/* It has a whole byte, since Oclgrind 21.10 runs a switch on four bits wrongly. */
#define FORM_ACTIVATION(form) ((form) / 0x1000000u)
#define FORM_OF(type, bias_type, activation, input_type)                                           \
    ((type) + (bias_type)*256u + (input_type)*0x100000u + (activation)*0x1000000u)

/* Where sums go, and what is done to them on the way. The residual is laid out as y is. */
struct conv_output {
    u32 form;
    u32 pixels, channels; /* of the whole batch, and of all groups */
    STRUCT divisor plane; /* the pixels of an image */
    u32 pitch;            /* between pixels if channels are last, and otherwise between channels */
    u32 offset, residual_offset;
    u32 more_offsets; /* a byte each, since an offset is less than the alignment of a binding */
};

#define BIAS_OFFSET(y) ((y).more_offsets % 256u)
#define SCALE_OFFSET(y) ((y).more_offsets / 256u % 256u)
#define MASK_OFFSET(y) ((y).more_offsets / 0x10000u)
#define MORE_OFFSETS(bias, scale, mask) ((bias) + (scale)*256u + (mask)*0x10000u)

/* For the baseline and the implicit GEMMs. Each group is a product of `filters` by y's pixels, over
 * k, which runs through a filter in the order of its memory. `inner` is the part of k that changes
 * fastest: a group's channels if those are last, and otherwise the kernel's area.
 *
 * For the implicit GEMMs, x and w have their channels last, and all that counts their elements
 * counts 16-byte vectors. With a `depth` under k, each slice of k goes to a y of its own. */
struct conv_args {
    u32 first_group, group_count;
    u32 groups, filters, k, depth;
    u32 x_offset, x_pitch, w_offset;
    u32 height, width;
    u32 stride_height, stride_width, dilation_height, dilation_width, pad_top, pad_left;
    STRUCT divisor inner, kernel_width, out_width;
    STRUCT conv_output y;
};

/* The sums are `splits` tensors with their channels last, padded to fours. */
struct conv_finish_args {
    u32 first_group;
    u32 splits;
    STRUCT conv_output y;
};

/* The copy has its channels last. For each group, a pixel of it holds `count` elements: the
 * channels of one source pixel, or of several that are `dilation` apart along the row. Zeros follow
 * to the end of a vector. */
struct conv_pack_args {
    u32 first_group;
    u32 from_type, to_type, channels_last;
    u32 offset, step_image, step_channel, step_pixel;
    u32 width, stride, dilation, pad, count;
    STRUCT divisor channels, vectors;                      /* of a group */
    STRUCT divisor all_vectors, pixels, out_width, height; /* of the copy */
};

/* The weights are f32, with a row for each tap that is padded to four channels. A thread takes
 * DEPTHWISE_ROWS outputs down a column: of four channels with FORM_VECTORS, and otherwise of one.
 */
struct depthwise_args {
    u32 first_group, items;
    STRUCT divisor lanes, out_width, bands; /* threads along the channels, a row and a column */
    u32 multiplier;                         /* filters for each channel of x */
    u32 x_offset, x_pitch, x_step_image;
    u32 height, width, out_height, kernel_height, kernel_width;
    u32 stride_height, stride_width, dilation_height, dilation_width, pad_top, pad_left;
    STRUCT conv_output y;
};

/* See kernels/direct.h. All that counts in x and w counts fours of elements. */
struct direct_args {
    u32 first_group;
    u32 team_log2, lanes;
    u32 filters, channel_fours; /* of a group */
    u32 x_offset, x_pitch, w_step_tap, w_step_channel;
    u32 height, width, out_height, out_width, kernel_height, kernel_width;
    u32 stride_height, dilation_height, pad_top, pad_left;
    STRUCT conv_output y;
};

/* A transformed tensor has a matrix for each point, with a row for each tile and a column for each
 * channel. The rows are `ld` apart. */
struct winograd_args {
    u32 first_group;
    u32 tiles, columns, ld, point_step;
    STRUCT divisor teams; /* the groups along a row */
    STRUCT divisor tiles_across, tiles_per_image;
    u32 offset, step_image, step_channel, step_pixel; /* of x, which is f32 */
    u32 channels, height, width, pad_top, pad_left;   /* likewise */
    u32 w_offset, out_width;
    STRUCT conv_output y;
};

#define CONV_THREADS_LOG2 7u
#define CONV_THREADS                                                                               \
    (1u << CONV_THREADS_LOG2) /* of every kernel but the baseline and the products */
#define DEPTHWISE_ROWS 4u
#define DIRECT_RUN 8u
#define DIRECT_PITCH (CONV_THREADS + 1u) /* in shared memory */
#define WINOGRAD_FILTER 0u
#define WINOGRAD_INPUT 1u
#define WINOGRAD_OUTPUT 2u
#define WINOGRAD_PAIRS 3u

/* The channels that a group of Winograd's takes, in this stage and in the input's. The form has
 * them.
 */
#define LEAST_TEAM_LOG2 3u
#define MOST_TEAM_LOG2 5u
#define FORM_TEAM_LOG2(form) (LEAST_TEAM_LOG2 + (form) / 0x10u % 4u)
#define FORM_INPUT_TEAM_LOG2(form) (LEAST_TEAM_LOG2 + (form) / 0x40u % 4u)
#define FORM_OF_TEAMS(own, input)                                                                  \
    (((own)-LEAST_TEAM_LOG2) * 0x10u + ((input)-LEAST_TEAM_LOG2) * 0x40u)
/* Room for a byte about each window of a tile, and a word about its points; see
 * kernels/winograd_levels.h. */
#define LEVEL_WORDS 8u
#define WINOGRAD_SHARED_WORDS(stage)                                                               \
    ((stage) == WINOGRAD_INPUT ? CONV_THREADS * LEVEL_WORDS + (1u << MOST_TEAM_LOG2) : CONV_THREADS)
