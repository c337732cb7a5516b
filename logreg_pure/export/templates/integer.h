/* The template of the integer C export. See ../template.py for the syntax.
 * The prefixes model_ and MODEL_ are replaced by the user's. */
/* @begin */
/* @include prologue.h */
#define MODEL_USED_INPUTS TEMPLATE_USED_COUNT /* The inputs that have a weight. */
#define MODEL_ONE 32768u /* A probability of 1. */
/* @if quantized */
#define MODEL_REFUSED (-32767 - 1) /* The quantized value of an input that cannot be scored. */
/* @end */

#ifdef __AVR__ /* Keep the tables in flash, since the RAM is small. */
#include <avr/pgmspace.h>
#define MODEL_FLASH PROGMEM
#define MODEL_READ(size, address) pgm_read_##size(address)
#else
#define MODEL_FLASH
#define MODEL_READ(size, address) (*(address))
#endif

/* @if quantized */
/* Fill z[MODEL_SCORES] with z[k] = bias + the sum of weights[k][i] * q[i], which cannot overflow.
 * One unit of score is TEMPLATE_UNIT in log-odds. While the inputs are within their ranges,
 * no score is off by more than TEMPLATE_BOUND in log-odds. */
/* @else */
/* Return sum + **weight * (x + 32768) / 65536, rounded down, and advance *weight. */
static inline int32_t model_multiply_add(int32_t sum, const int32_t **weight, int16_t x)
{
    const uint16_t u = (uint16_t)((uint16_t)x ^ 0x8000u);
#if defined(__AVR_HAVE_MUL__) && defined(__AVR_HAVE_LPMX__) && defined(__GNUC__)
    /* The same for each byte w of the weight, in half the time of the compiler's library. */
    uint8_t w, fraction, zero;
    __asm__("clr %[z] \n"
            "lpm %[w], Z+ \n mul %[w], %A[u] \n mov %[f], r1 \n"
            "mul %[w], %B[u] \n add %[f], r0 \n adc %A[s], r1 \n"
            "adc %B[s], %[z] \n adc %C[s], %[z] \n adc %D[s], %[z] \n"
            "lpm %[w], Z+ \n mul %[w], %A[u] \n add %[f], r0 \n adc %A[s], r1 \n"
            "adc %B[s], %[z] \n adc %C[s], %[z] \n adc %D[s], %[z] \n"
            "mul %[w], %B[u] \n add %A[s], r0 \n adc %B[s], r1 \n adc %C[s], %[z] \n adc %D[s], %[z] \n"
            "lpm %[w], Z+ \n"
            "mul %[w], %A[u] \n add %A[s], r0 \n adc %B[s], r1 \n adc %C[s], %[z] \n adc %D[s], %[z] \n"
            "mul %[w], %B[u] \n add %B[s], r0 \n adc %C[s], r1 \n adc %D[s], %[z] \n"
            "lpm %[w], Z+ \n"
            "mul %[w], %A[u] \n add %B[s], r0 \n adc %C[s], r1 \n adc %D[s], %[z] \n"
            "mul %[w], %B[u] \n add %C[s], r0 \n adc %D[s], r1 \n"
            "sbrc %[w], 7 \n sub %C[s], %A[u] \n sbrc %[w], 7 \n sbc %D[s], %B[u] \n clr r1"
            : [s] "+&r"(sum), "+z"(*weight), [w] "=&r"(w), [f] "=&r"(fraction), [z] "=&r"(zero)
            : [u] "r"(u));
    return sum;
#else
    const int32_t w = (int32_t)MODEL_READ(dword, (*weight)++);
    return sum + ((w >> 16) * u + (int32_t)((uint32_t)(uint16_t)w * u >> 16));
#endif
}

/* Fill z[MODEL_SCORES] with z[k] = bias + the sum of weights[k][i] * (x[i] + 32768) / 65536, which
 * cannot overflow. The inputs x are the integers that the training file had.
 * One unit of score is TEMPLATE_UNIT in log-odds.
 * No score is off by more than TEMPLATE_BOUND in log-odds. */
/* @end */
static inline void model_scores(const int16_t *TEMPLATE_X, int32_t *z)
{
    static const TEMPLATE_WEIGHT_TYPE weights[] MODEL_FLASH = {
        TEMPLATE_WEIGHTS
    };
    const TEMPLATE_WEIGHT_TYPE *weight = weights;
    TEMPLATE_BIASES
    for (TEMPLATE_INDEX_TYPE k = TEMPLATE_FIRST_SCORE; k < MODEL_SCORES; k++) {
        int32_t sum = z[k];
        const int16_t *input = TEMPLATE_X;
        for (TEMPLATE_INDEX_TYPE count = MODEL_USED_INPUTS; count != 0; count--) {
            /* @if quantized */
            sum += (int32_t)(int16_t)MODEL_READ(word, weight++) * *input++;
            /* @else */
            /* @if gap_positions */
            switch (count) { /* Skip the unused inputs. */
            case MODEL_USED_INPUTS - TEMPLATE_GAP_POSITIONS: input += TEMPLATE_GAP_LENGTHS; break;
            default: break;
            }
            /* @end */
            sum = model_multiply_add(sum, &weight, *input++);
            /* @end */
        }
        z[k] = sum;
    }
    TEMPLATE_ADJUSTMENTS
}

/* @include classes.h */

/* @if quantized */
/* @if categories */
/* Return the float with these bits as the index of a level, or -1 if it is no index. */
static inline int16_t model_get_level(uint32_t bits, int16_t missing_index)
{
    const uint16_t exponent = (uint16_t)(bits >> 23);
    if (bits << 1 > 0xFF000000) return missing_index;
    if (bits << 1 == 0) return 0;
    if (exponent < 127 || exponent > 141 || bits << (exponent - 118) != 0) return -1;
    return (int16_t)(((bits & 0x7FFFFF) | 0x800000) >> (150 - exponent));
}

/* @end */
/* Return round((x - offset) * scale), saturated at -32767 and 32767. The scale is a power of two,
 * so this only shifts the bits of x, and links no floating-point code. */
static inline int16_t model_quantize(float x, TEMPLATE_INDEX_TYPE i)
{
    /* offset * scale, and the biased exponent of 2^30 / scale. */
    static const struct { int32_t zero_point; uint8_t exponent; } quantizers[] MODEL_FLASH = {
        TEMPLATE_QUANTIZERS
    };
    uint32_t bits;
    memcpy(&bits, &x, sizeof bits);
    uint32_t significand = bits << 8;
    uint8_t exponent = (uint8_t)((uint8_t)(bits >> 24) << 1 | (significand >> 31));
    significand |= 0x80000000;
    TEMPLATE_SPECIAL_VALUES
    uint8_t shift = MODEL_READ(byte, &quantizers[i].exponent);
    shift = shift > exponent ? (uint8_t)(shift - exponent) : 1;
    if (shift > 31) significand = 0;
    if (shift & 16) significand >>= 16; /* An 8-bit chip shifts whole bytes at once. */
    if (shift & 8) significand >>= 8;
    int32_t q = (int32_t)(((significand >> (shift & 7)) + 1) >> 1);
    if (bits & 0x80000000) q = -q;
    q -= (int32_t)MODEL_READ(dword, &quantizers[i].zero_point);
    return (int16_t)(q > 32767 ? 32767 : q < -32767 ? -32767 : q);
}

/* Convert the used inputs of x to q. NaN is a missing value. */
#define MODEL_QUANTIZE(x, q) do { \
    /* @if gap_positions */
    for (TEMPLATE_INDEX_TYPE model_i = 0, model_j = 0; model_i != MODEL_USED_INPUTS; model_i++) { \
        switch (model_i) { /* Skip the unused inputs. */ \
        case TEMPLATE_GAP_POSITIONS: model_j = (TEMPLATE_INDEX_TYPE)(model_j + TEMPLATE_GAP_LENGTHS); break; \
        default: break; \
        } \
        (q)[model_i] = model_quantize((float)(x)[model_j++], model_i); \
    } \
    /* @else */
    for (TEMPLATE_INDEX_TYPE model_i = 0; model_i != MODEL_USED_INPUTS; model_i++) \
        (q)[model_i] = model_quantize((float)(x)[model_i], model_i); \
    /* @end */
} while (0)

/* Return whether q is valid, and class k wins however far beyond its range an input is. */
static inline int model_accepts(const int16_t *q, int k)
{
    /* The class that gains most as each input falls, and as it rises. */
    static const TEMPLATE_TABLE_INDEX_TYPE limit_classes[][2] MODEL_FLASH = {
        TEMPLATE_LIMIT_CLASSES
    };
    if (TEMPLATE_REFUSALS) return 0;
    for (TEMPLATE_INDEX_TYPE i = 0; i != MODEL_USED_INPUTS; i++) {
        const int16_t value = *q++;
        if (value > -32767 && value < 32767) continue;
        if (value == MODEL_REFUSED) return 0;
        if ((int)MODEL_READ(TEMPLATE_TABLE_INDEX_SIZE, &limit_classes[i][value > 0]) != k) return 0;
    }
    return 1;
}
/* @else */
/* Return whether x has no unseen level or missing value that the model refuses. */
static inline int model_accepts(const int16_t *x)
{
    (void)x;
    if (TEMPLATE_REFUSALS) return 0;
    return 1;
}
/* @end */

/* Return the index of the predicted class, or -1 if the row is refused. */
static inline int model_predict(const int16_t *TEMPLATE_X)
{
    int32_t z[MODEL_SCORES];
    model_scores(TEMPLATE_X, z);
    const int best = model_choose_class(z);
    /* @if quantized */
    return model_accepts(q, best) ? best : -1;
    /* @else */
    return model_accepts(x) ? best : -1;
    /* @end */
}

/* Return MODEL_ONE * exp(low - high), for two scores. */
static inline uint32_t model_exp(int32_t low, int32_t high)
{
    const uint32_t difference = (uint32_t)high - (uint32_t)low;
    const uint32_t exponent = difference >> TEMPLATE_FRACTION_BITS;
    const uint32_t f = (difference TEMPLATE_TO_15_BITS) & 32767;
    /* A cubic approximation of 32768 * (1 - 2^(-f / 32768)). */
    const uint32_t decrease = f * (22663 - (f * (7582 - (f * 1303 >> 15)) >> 15)) >> 15;
    return exponent > 15 ? 0 : (MODEL_ONE - decrease) >> exponent;
}

/* Fill p[MODEL_CLASSES] with the probabilities out of MODEL_ONE, or with 0 if the row is refused. */
static inline void model_predict_proba(const int16_t *TEMPLATE_X, uint16_t *p)
{
    int32_t z[MODEL_SCORES];
    uint32_t total = 0;
    model_scores(TEMPLATE_X, z);
    /* @if binary */
    p[0] = (uint16_t)model_exp(0, z[0] > 0 ? z[0] : 0);
    p[1] = (uint16_t)model_exp(z[0] < 0 ? z[0] : 0, 0);
    /* @end */
    /* @if softmax */
    const int best = model_choose_class(z);
    const int32_t shift = z[best];
    for (int k = 0; k < MODEL_CLASSES; k++) p[k] = (uint16_t)model_exp(z[k], shift);
    /* @end */
    /* @if ovr */
    /* Each sigmoid is scaled by exp(-shift), or all might round to 0. */
    const int32_t max_score = z[model_choose_class(z)], shift = max_score < 0 ? max_score : 0;
    for (int k = 0; k < MODEL_CLASSES; k++) {
        const uint32_t divisor = MODEL_ONE + model_exp(z[k] < 0 ? z[k] : -z[k], 0);
        p[k] = (uint16_t)(model_exp(z[k] < 0 ? z[k] : 0, shift) * MODEL_ONE / divisor);
    }
    /* @end */
    for (int k = 0; k < MODEL_CLASSES; k++) total += p[k];
    for (int k = 0; k < MODEL_CLASSES; k++)
        p[k] = (uint16_t)(((uint32_t)p[k] * MODEL_ONE + total / 2) / total);
    /* @if quantized */
    /* @if ovr */
    /* With a saturated input no probability is known, since even one of 1 may yet fall. */
    if (model_accepts(q, -1)) return;
    /* @else */
    /* With a saturated input the probabilities are known only if one of them is already 1. */
    /* @if binary */
    const int best = model_choose_class(z);
    /* @end */
    if (model_accepts(q, p[best] > TEMPLATE_CERTAIN ? best : -1)) return;
    /* @end */
    /* @else */
    if (model_accepts(x)) return;
    /* @end */
    for (int k = 0; k < MODEL_CLASSES; k++) p[k] = 0;
}

#endif
