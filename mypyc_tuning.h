/* Included before the C that mypyc generates. It changes speed only: each short cut does what the
 * function that it stands for would, and calls that function in every other case. */
#include <Python.h>
#include "CPy.h"

#if defined(__GNUC__) && !defined(Py_GIL_DISABLED)

/* Over half of the generated code handles errors and huge integers. This moves it out of the way. */
#define RARE(function) extern __typeof__(function) function __attribute__((cold))
RARE(CPy_AddTraceback);
RARE(CPy_AttributeError);
RARE(CPy_TypeError);
RARE(CPy_TypeErrorTraceback);
RARE(PyErr_SetString);
RARE(CPyTagged_IncRef);
RARE(CPyTagged_DecRef);
RARE(CPyTagged_IsEq_);
RARE(CPyTagged_IsLt_);
RARE(CPyTagged_Add_);
RARE(CPyTagged_Subtract_);

#define SHORT_CUT static inline __attribute__((always_inline))

SHORT_CUT bool is_inside(PyObject *list, CPyTagged index) {
    /* The tag of a huge index rotates into the top bit. */
    return likely((index >> 1 | index << (8 * sizeof index - 1)) < (size_t)PyList_GET_SIZE(list));
}

SHORT_CUT PyObject *borrow_item(PyObject *list, CPyTagged index) {
    if (!is_inside(list, index)) return CPyList_GetItemBorrow(list, index);
    PyObject *item = PyList_GET_ITEM(list, index >> 1);
    if (item == NULL) __builtin_unreachable();
    return item;
}

SHORT_CUT PyObject *get_item(PyObject *list, CPyTagged index) {
    return is_inside(list, index) ? Py_NewRef(PyList_GET_ITEM(list, index >> 1)) : CPyList_GetItem(list, index);
}

SHORT_CUT bool set_item(PyObject *list, CPyTagged index, PyObject *item) {
    if (!is_inside(list, index)) return CPyList_SetItem(list, index, item);
    PyObject *old = PyList_GET_ITEM(list, index >> 1);
    PyList_SET_ITEM(list, index >> 1, item);
    Py_DECREF(old);
    return true;
}

SHORT_CUT int append_item(PyObject *list, PyObject *item) {
    Py_ssize_t size = PyList_GET_SIZE(list);
    if (unlikely(size >= ((PyListObject *)list)->allocated)) return PyList_Append(list, item);
    Py_SET_SIZE(list, size + 1);
    PyList_SET_ITEM(list, size, Py_NewRef(item));
    return 0;
}

SHORT_CUT PyObject *pop_item(PyObject *list) {
    Py_ssize_t last = PyList_GET_SIZE(list) - 1;
    if (unlikely(last < 0)) return CPyList_PopLast(list);
    Py_SET_SIZE(list, last);
    return ((PyListObject *)list)->ob_item[last];
}

/* Python allocates each int past 256 that goes into a list or a dict. Ids and positions share theirs. */
#define SHARED_INTS 16384
__attribute__((weak, visibility("hidden"))) PyObject *shared_ints[SHARED_INTS];

SHORT_CUT PyObject *box_int(CPyTagged value) {
    size_t slot = (value + 32) >> 1 | value << (8 * sizeof value - 1); /* from -16 */
    if (unlikely(slot >= SHARED_INTS)) return CPyTagged_StealAsObject(value);
    if (unlikely(shared_ints[slot] == NULL)) shared_ints[slot] = CPyTagged_StealAsObject(value);
    return Py_NewRef(shared_ints[slot]);
}

#define CPyList_GetItem get_item
#define CPyList_GetItemShort get_item
#define CPyList_GetItemBorrow borrow_item
#define CPyList_GetItemShortBorrow borrow_item
#define CPyList_SetItem set_item
#define CPyList_PopLast pop_item
#define PyList_Append append_item
#define CPyTagged_StealAsObject box_int

#endif
