// Stores 16 bits in the words HALF_WORDS, at OUTPUT_BINDING. With STORES_HALVES the device has
// 16-bit storage.
#ifdef STORES_HALVES
// clang-format off
layout(binding = OUTPUT_BINDING) buffer Halves { uint16_t halves[]; };
// clang-format on
#endif

void store_half(uint at, uint bits)
{
#ifdef STORES_HALVES
    halves[at] = uint16_t(bits);
#else
    STORE_HALF_IN(HALF_WORDS, at, bits);
#endif
}
