/* The tensor rows' sources and macros; a part of table.c. */
/* clang-format off */
#define TENSOR_SOURCE(label, count, ...)                                                           \
    static const struct kernel_source tensor_##label = {.name = #label, .bindings = (count),       \
        .argument_bytes = sizeof(struct tensor_args), .parameters = {"WIDTH", "HELD", __VA_ARGS__}};
TENSOR_SOURCE(elementwise_baseline, 4, NULL)
TENSOR_SOURCE(elementwise,          5, NULL)
TENSOR_SOURCE(transpose,            4, NULL)
TENSOR_SOURCE(reduce,               4, "BY_OUTPUT", "CAN_SHRINK")
TENSOR_SOURCE(normalization,        4, NULL)
TENSOR_SOURCE(softmax,              4, NULL)
TENSOR_SOURCE(gather,               4, NULL)

#define TENSOR_SPEC(label, ...) SPEC(tensor_##label, TENSOR_THREADS, __VA_ARGS__)
#define TENSOR_ROW(label, rest, kind)                                                              \
    .name = "tensor." #label "." rest, .op = &tensor_ops[kind], .family = (kind), .layout = LAYOUT_ANY

/* Software drivers keep to the baseline, which they compile far sooner. */
#define TENSOR_ROWS(label, kind, baseline_floats, floats, baseline, ...)                           \
    {TENSOR_ROW(label, "baseline", kind), .cpu = tensor_on_cpu, .speed = EVERYWHERE(1)},           \
    {TENSOR_ROW(label, "baseline", kind), .specs = {baseline},                                     \
     .shared_bytes = 4 * (baseline_floats), .speed = EVERYWHERE(1)},                               \
    {TENSOR_ROW(label, "vectors", kind), .specs = {__VA_ARGS__}, .features = FEATURE_TUNED,        \
     .shared_bytes = 4 * (floats), .speed = {2, 2, 2, 2, 0}},
/* clang-format on */
