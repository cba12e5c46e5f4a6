/* A device that the caller has opened, and lends to the library with its streams and memory. */
#ifndef PK_LOAN_H
#define PK_LOAN_H

#include "backend/backend.h"
#include "portkern_vulkan.h"

struct loan {
    void *context; /* CUDA's or OpenCL's */
    void *card;    /* OpenCL's */
    pk_vulkan_desc vulkan;

    /* Set by recognise. */
    uint32_t lacking;      /* features that the caller has not enabled */
    uint32_t matrix_units; /* Vulkan: those that it has */
};

struct lent_memory {
    uint64_t handle;
    uint64_t size; /* set by adopt_memory if the driver knows it */

    /* Set by adopt_memory. */
    struct memory *memory;  /* to release */
    struct address address; /* of its start */
    uint64_t start;         /* where the caller's bytes are in it */
    bool read_only;
};

/* Unlike the rest of a backend, these check what they are given. */
struct lender {
    /* Completes the loan, and finds its route among all that the backend has listed. */
    pk_status (*recognise)(struct loan *loan, const struct route_list *routes, uint64_t *key);
    pk_status (*adopt_memory)(struct device *device, struct lent_memory *lent);
    /* NULL on Vulkan, where all streams share the lent queue. */
    pk_status (*adopt_stream)(struct device *device, void *handle, struct stream **out);
    /* In place of stream_destroy; NULL if there is nothing to do. */
    void (*return_stream)(struct device *device, struct stream *stream);
};

extern const struct lender lender_cuda, lender_opencl, lender_vulkan;

/* For the APIs in which a load past the end of a buffer is an error. */
pk_status loan_check_whole_vectors(uint64_t size);

#endif
