/* The functions of pk_apply() on the host. */
#include "ops/tensor/tensor.h"

static double held_between(double x, double low, double high)
{
    return x < low ? low : x > high ? high : x;
}

double tensor_function(const struct tensor_params *p, double x, double other, double third)
{
    double gate = held_between(x, -INFINITY, p->beta);
    switch (p->mode % FUNCTION_LIMIT) {
    case FUNCTION_SIGMOID:
        return 1 / (1 + exp(-x));
    case FUNCTION_TANH:
        return tanh(x);
    case FUNCTION_EXP:
        return exp(x);
    case FUNCTION_LOG:
        return log(x);
    case FUNCTION_SQRT:
        return sqrt(x);
    case FUNCTION_SOFTPLUS:
        return fmax(x, 0) + log1p(exp(-fabs(x)));
    case FUNCTION_CLAMP:
        return held_between(x, p->alpha, p->beta);
    case FUNCTION_DIVIDE:
        return x / other;
    case FUNCTION_GATE:
        return activate(p->mode / FUNCTION_LIMIT, (float)x) * other;
    case FUNCTION_CLAMPED_GATE:
        return gate / (1 + exp(-1.702 * gate)) * (held_between(other, p->alpha, p->beta) + 1);
    default:
        return p->alpha * x * other * third;
    }
}
