/* The matrices of Winograd's F(4x4, 3x3) and then of F(5x5, 3x3), by rows; valid as CUDA, OpenCL C
 * and GLSL. The including file defines CONSTANT.
 *
 * The points are 0, +-3/4, +-3/2 and infinity; and +-3/8, +-7/8, +-3/2 and infinity. Their powers
 * are exact in f32, and both sets round less than the usual 0, +-1, +-2 do for the smaller tile.
 * For a point p, with N the product of (t - q) over the other finite points q, the input's row
 * holds the coefficients of N, the filter's row the powers of p over N(p), and the output's column
 * the powers of p. */
/* clang-format off */
CONSTANT float winograd_filter[] = {
       64.0f/81,      0.0f,     0.0f,
    -128.0f/243, -32.0f/81, -8.0f/27,
    -128.0f/243,  32.0f/81, -8.0f/27,
      32.0f/243,  16.0f/81,  8.0f/27,
      32.0f/243, -16.0f/81,  8.0f/27,
           0.0f,      0.0f,     1.0f,

      2048.0f/2025,    256.0f/675,     32.0f/225,
     -2048.0f/2025,    256.0f/675,    -32.0f/225,
     -2048.0f/3325,   -256.0f/475,   -224.0f/475,
      2048.0f/3325,   -256.0f/475,    224.0f/475,
     4096.0f/38475, 2048.0f/12825,  1024.0f/4275,
    -4096.0f/38475, 2048.0f/12825, -1024.0f/4275,
              0.0f,          0.0f,          1.0f,
};

CONSTANT float winograd_input[] = {
    81.0f/64,      0.0f, -45.0f/16,      0.0f, 1.0f, 0.0f,
        0.0f, -27.0f/16,   -9.0f/4,    3.0f/4, 1.0f, 0.0f,
        0.0f,  27.0f/16,   -9.0f/4,   -3.0f/4, 1.0f, 0.0f,
        0.0f, -27.0f/32,  -9.0f/16,    3.0f/2, 1.0f, 0.0f,
        0.0f,  27.0f/32,  -9.0f/16,   -3.0f/2, 1.0f, 0.0f,
        0.0f,  81.0f/64,      0.0f, -45.0f/16, 0.0f, 1.0f,

      1323.0f/2048,  441.0f/256,  -579.0f/512, -193.0f/64,     3.0f/8, 1.0f, 0.0f,
     -1323.0f/2048,  441.0f/256,   579.0f/512, -193.0f/64,    -3.0f/8, 1.0f, 0.0f,
       567.0f/2048,   81.0f/256, -1071.0f/512, -153.0f/64,     7.0f/8, 1.0f, 0.0f,
      -567.0f/2048,   81.0f/256,  1071.0f/512, -153.0f/64,    -7.0f/8, 1.0f, 0.0f,
      1323.0f/8192, 441.0f/4096,    -87.0f/64,  -29.0f/32,     3.0f/2, 1.0f, 0.0f,
     -1323.0f/8192, 441.0f/4096,     87.0f/64,  -29.0f/32,    -3.0f/2, 1.0f, 0.0f,
    -3969.0f/16384,        0.0f, 8793.0f/4096,       0.0f, -101.0f/32, 0.0f, 1.0f,
};

CONSTANT float winograd_output[] = {
    1.0f,     1.0f,      1.0f,    1.0f,     1.0f, 0.0f,
    0.0f,   3.0f/4,   -3.0f/4,  3.0f/2,  -3.0f/2, 0.0f,
    0.0f,  9.0f/16,   9.0f/16,  9.0f/4,   9.0f/4, 0.0f,
    0.0f, 27.0f/64, -27.0f/64, 27.0f/8, -27.0f/8, 1.0f,

          1.0f,       1.0f,         1.0f,         1.0f,     1.0f,     1.0f, 0.0f,
        3.0f/8,    -3.0f/8,       7.0f/8,      -7.0f/8,   3.0f/2,  -3.0f/2, 0.0f,
       9.0f/64,    9.0f/64,     49.0f/64,     49.0f/64,   9.0f/4,   9.0f/4, 0.0f,
     27.0f/512, -27.0f/512,   343.0f/512,  -343.0f/512,  27.0f/8, -27.0f/8, 0.0f,
    81.0f/4096, 81.0f/4096, 2401.0f/4096, 2401.0f/4096, 81.0f/16, 81.0f/16, 1.0f,
};
/* clang-format on */

/* What element `from` of a line adds to element `to` of its transform. */
FUNCTION float winograd_weight(u32 stage, u32 side, u32 to, u32 from)
{
    u32 larger = side - 4u;
    if (stage == WINOGRAD_FILTER)
        return winograd_filter[larger * 18u + to * 3u + from];
    if (stage == WINOGRAD_INPUT)
        return winograd_input[larger * 36u + to * (side + 2u) + from];
    return winograd_output[larger * 24u + to * (side + 2u) + from];
}
