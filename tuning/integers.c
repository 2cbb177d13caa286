/* The parts of `integers.h` that are too long to inline. */
#define DEFINING_SHORT_CUTS
#include "tuning.h"

#ifdef TUNED

PyObject *shared_ints[SHARED_INTS];

APART PyObject *box_new_int(CPyTagged value) {
    PyObject *object = CPyTagged_StealAsObject(value);
    size_t slot = as_position(value + 2 * SHARED_BELOW_ZERO);
    if (slot < SHARED_INTS) shared_ints[slot] = Py_NewRef(object);
    return object;
}

APART CPyTagged borrow_long_int(PyObject *object) {
    return CPyTagged_BorrowFromObject(object);
}

APART CPyTagged unbox_long_int(PyObject *object) {
    return CPyTagged_FromObject(object);
}

#define IS_SMALL(object) (PyLong_CheckExact(object) && IS_COMPACT(object))
#define ON_BOXED(name, operator, otherwise)                                                   \
    APART PyObject *name(PyObject *left, PyObject *right) {                                   \
        if (!IS_SMALL(left) || !IS_SMALL(right)) return otherwise(left, right);               \
        return box_int((CPyTagged)(COMPACT_VALUE(left) operator COMPACT_VALUE(right)) << 1);  \
    }
ON_BOXED(add_boxed, +, PyNumber_InPlaceAdd)
ON_BOXED(subtract_boxed, -, PyNumber_InPlaceSubtract)
ON_BOXED(or_boxed, |, PyNumber_InPlaceOr)

#endif
