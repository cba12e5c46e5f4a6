#extension GL_EXT_spirv_intrinsics : require

// OpSDot, whose last operand says that each word is four bytes.
// clang-format off
spirv_instruction(extensions = ["SPV_KHR_integer_dot_product"], capabilities = [6018, 6019], id = 4450)
int signed_dot(uint a, uint b, spirv_literal int format);
// clang-format on

// The sum, plus the products of four pairs of signed bytes.
uint dot_bytes(uint a, uint b, uint sum)
{
    return uint(int(sum) + signed_dot(a, b, 0));
}
