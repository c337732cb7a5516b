/* The template of the floating-point C export. See ../template.py for the syntax.
 * The prefixes model_ and MODEL_ are replaced by the user's. */
/* @begin */
/* @include prologue.h */

/* @if needs_double */
#include <float.h>
#if DBL_MANT_DIG < 53
#error "This model needs more digits than this chip's double has. Export in single precision for advice."
#endif

/* @end */
/* @if categories */
/* Return x as the index of a level, missing_index if it is NaN, or -1 if it is no index. */
static inline long model_get_level(TEMPLATE_REAL x, long missing_index)
{
    if (isnan(x)) return missing_index;
    return x >= 0 && x < 1e9 && x == (TEMPLATE_REAL)(long)x ? (long)x : -1;
}

/* @end */
/* Fill z[MODEL_SCORES]. A score is not finite if the row cannot be scored.
 * The inputs x are in their own units, and NaN is a missing value. */
static inline void model_scores(const TEMPLATE_REAL *x, TEMPLATE_REAL *z)
{
    /* @if ignores_inputs */
    (void)x;
    /* @end */
    /* @if has_deviations */
    TEMPLATE_REAL deviation;
    /* @end */
    /* @if steps */
    TEMPLATE_REAL t[TEMPLATE_STEP_COUNT];
    TEMPLATE_STEPS
    for (int i = 0; i < TEMPLATE_STEP_COUNT; i++)
        if (!isfinite(t[i])) { TEMPLATE_REFUSAL return; }
    /* @end */
    TEMPLATE_BIASES
    TEMPLATE_TERMS
}

/* @include classes.h */

/* Return the index of the predicted class, or -1 if the row cannot be scored. */
static inline int model_predict(const TEMPLATE_REAL *x)
{
    TEMPLATE_REAL z[MODEL_SCORES];
    model_scores(x, z);
    for (int k = 0; k < MODEL_SCORES; k++)
        if (!isfinite(z[k])) return -1;
    return model_choose_class(z);
}

/* Fill p[MODEL_CLASSES] with the probabilities, or with NaN if the row cannot be scored. */
static inline void model_predict_proba(const TEMPLATE_REAL *x, TEMPLATE_REAL *p)
{
    TEMPLATE_REAL z[MODEL_SCORES], total = 0;
    model_scores(x, z);
    /* @if binary */
    p[0] = z[0] > 0 ? expTEMPLATE_SUFFIX(-z[0]) : 1;
    p[1] = z[0] < 0 ? expTEMPLATE_SUFFIX(z[0]) : 1;
    /* @end */
    /* @if softmax */
    const TEMPLATE_REAL shift = z[model_choose_class(z)];
    for (int k = 0; k < MODEL_CLASSES; k++) p[k] = expTEMPLATE_SUFFIX(z[k] - shift);
    /* @end */
    /* @if ovr */
    /* Each sigmoid is scaled by exp(-shift), or all might underflow. */
    const TEMPLATE_REAL shift = fminTEMPLATE_SUFFIX(z[model_choose_class(z)], 0);
    for (int k = 0; k < MODEL_CLASSES; k++)
        p[k] = expTEMPLATE_SUFFIX(fminTEMPLATE_SUFFIX(z[k], 0) - shift) / (1 + expTEMPLATE_SUFFIX(-fabsTEMPLATE_SUFFIX(z[k])));
    /* @end */
    for (int k = 0; k < MODEL_SCORES; k++)
        if (!isfinite(z[k])) total = (TEMPLATE_REAL)NAN;
    for (int k = 0; k < MODEL_CLASSES; k++) total += p[k];
    for (int k = 0; k < MODEL_CLASSES; k++) p[k] /= total;
}

#endif
