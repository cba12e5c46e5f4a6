/* SHA-256 through OpenSSL, which knows the CPU's own instructions for it. Only its old interface
 * shows the state. */
#include "ops/hash/cpu/cpu.h"

#include <string.h>

/* SHA256_CTX, which has been the same since version 0.9.8. */
struct sha256_context {
    u32 state[8], bits[2], block[16], held, digest_bytes;
};

static struct crypto {
    int (*SHA256_Update)(struct sha256_context *, const void *, size_t);
} crypto;

static bool load(void)
{
    static const char *const names[] = {OS_CRYPTO_LIBRARIES};
    static const struct os_symbol update = {"SHA256_Update",
                                            offsetof(struct crypto, SHA256_Update)};
    static os_mutex lock = OS_MUTEX_INIT;
    static atomic_bool tried;
    static bool loaded;
    if (!tried) {
        os_lock(&lock);
        char why[ERROR_TEXT_SIZE];
        for (size_t i = 0; !tried && !loaded && i < COUNT_OF(names); i++)
            loaded = os_library_load(names[i], &update, 1, &crypto, why, sizeof why);
        tried = true;
        os_unlock(&lock);
    }
    return loaded;
}

bool libcrypto_absorb_sha256(u32 *state, const char *blocks, uint64_t count)
{
    struct sha256_context context = {.digest_bytes = sizeof context.state};
    memcpy(context.state, state, sizeof context.state);
    if (!load() || !crypto.SHA256_Update(&context, blocks, count * sizeof context.block))
        return false;
    memcpy(state, context.state, sizeof context.state);
    return true;
}
