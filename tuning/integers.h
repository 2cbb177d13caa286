/* mypyc keeps an int in a word, doubled. A word with its low bit set points at a huge one. */

#define IS_HUGE(value) SELDOM((value) & CPY_INT_TAG)

SHORT_CUT void hold_int(CPyTagged value) {
    if (IS_HUGE(value)) CPyTagged_IncRef(value);
}

SHORT_CUT void release_int(CPyTagged value) {
    if (IS_HUGE(value)) CPyTagged_DecRef(value);
}

#define ARITHMETIC(name, overflows, unit, otherwise)                                                    \
    SHORT_CUT CPyTagged name(CPyTagged left, CPyTagged right) {                                         \
        Py_ssize_t result;                                                                              \
        if (IS_HUGE(left | right) || SELDOM(overflows((Py_ssize_t)left, (Py_ssize_t)right >> unit, &result))) \
            return otherwise(left, right);                                                              \
        return result;                                                                                  \
    }
ARITHMETIC(add, __builtin_add_overflow, 0, CPyTagged_Add_)
ARITHMETIC(subtract, __builtin_sub_overflow, 0, CPyTagged_Subtract_)
ARITHMETIC(multiply, __builtin_mul_overflow, 1, CPyTagged_Multiply_)

SHORT_CUT CPyTagged bits_and(CPyTagged left, CPyTagged right) {
    /* Where a flag is tested, the compiler then sees that the result is not huge. */
    if (__builtin_constant_p(right) && (Py_ssize_t)right >= 0)
        return (IS_HUGE(left) ? CPyTagged_BitwiseLongOp_(left, right, '&') : left) & right;
    return IS_HUGE(left | right) ? CPyTagged_BitwiseLongOp_(left, right, '&') : left & right;
}

SHORT_CUT CPyTagged bits_or(CPyTagged left, CPyTagged right) {
    return IS_HUGE(left | right) ? CPyTagged_BitwiseLongOp_(left, right, '|') : left | right;
}

SHORT_CUT CPyTagged bits_xor(CPyTagged left, CPyTagged right) {
    return IS_HUGE(left | right) ? CPyTagged_BitwiseLongOp_(left, right, '^') : left ^ right;
}

SHORT_CUT CPyTagged shift_left(CPyTagged value, CPyTagged count) {
    if (IS_HUGE(value | count) || SELDOM(count >= 2 * CPY_INT_BITS) || SELDOM(IsShortLshiftOverflow(value, count >> 1)))
        return CPyTagged_Lshift_(value, count);
    return value << (count >> 1);
}

SHORT_CUT CPyTagged shift_right(CPyTagged value, CPyTagged count) {
    if (IS_HUGE(value | count) || SELDOM(count >= 2 * CPY_INT_BITS)) return CPyTagged_Rshift_(value, count);
    return (Py_ssize_t)value >> (count >> 1) & ~CPY_INT_TAG;
}

/* Half of a word that is not huge. The tag of one that is rotates into the top bit, past any size. */
SHORT_CUT size_t as_position(CPyTagged value) {
    return value >> 1 | value << (CPY_INT_BITS - 1);
}

/* Python allocates each int past 256 that goes into a list or a dict. Ids and positions share theirs. */
#define SHARED_INTS 16384
#define SHARED_BELOW_ZERO 16
SHARED extern PyObject *shared_ints[SHARED_INTS];
SHARED PyObject *box_new_int(CPyTagged value);

SHORT_CUT PyObject *box_int(CPyTagged value) {
    size_t slot = as_position(value + 2 * SHARED_BELOW_ZERO);
    if (SELDOM(slot >= SHARED_INTS) || SELDOM(shared_ints[slot] == NULL)) return box_new_int(value);
    return Py_NewRef(shared_ints[slot]);
}

/* An int of one digit is read without the branch on its sign, which processors guess badly. */
#if CPY_3_12_FEATURES
#define IS_COMPACT(object) PyUnstable_Long_IsCompact((PyLongObject *)(object))
#define COMPACT_VALUE(object) PyUnstable_Long_CompactValue((PyLongObject *)(object))
#else
#define IS_COMPACT(object) ((size_t)Py_SIZE(object) + 1 < 3)
#define COMPACT_VALUE(object) (Py_SIZE(object) * (Py_ssize_t)((PyLongObject *)(object))->ob_digit[0])
#endif
SHARED CPyTagged borrow_long_int(PyObject *object) __attribute__((pure));
SHARED CPyTagged unbox_long_int(PyObject *object);

SHORT_CUT CPyTagged borrow_int(PyObject *object) {
    return SELDOM(!IS_COMPACT(object)) ? borrow_long_int(object) : (CPyTagged)COMPACT_VALUE(object) << 1;
}

SHORT_CUT CPyTagged unbox_int(PyObject *object) {
    return SELDOM(!IS_COMPACT(object)) ? unbox_long_int(object) : (CPyTagged)COMPACT_VALUE(object) << 1;
}

/* mypyc leaves `items[index] += 1` to Python. */
SHARED PyObject *add_boxed(PyObject *left, PyObject *right);
SHARED PyObject *subtract_boxed(PyObject *left, PyObject *right);
SHARED PyObject *or_boxed(PyObject *left, PyObject *right);
