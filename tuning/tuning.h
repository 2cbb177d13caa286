/* Included before the C that mypyc generates. It changes speed only: each short cut does what the
 * function that it stands for would, and calls that function in every other case. */
#include <Python.h>
#include "CPy.h"

/* The short cuts know how CPython lays out its objects, and rely on its global lock. */
#if defined(__has_builtin) && PY_VERSION_HEX < 0x030E0000 && !defined(Py_GIL_DISABLED) && !defined(Py_REF_DEBUG)
#if __has_builtin(__builtin_expect_with_probability) && SIZEOF_VOID_P == 8 && !defined(NO_SHORT_CUTS)
#define TUNED
#endif
#endif

#ifdef TUNED

#define SHORT_CUT static inline __attribute__((always_inline))
#define SHARED __attribute__((visibility("hidden")))
#define APART __attribute__((noinline))
#define COLD __attribute__((cold, noinline))
#define SELDOM(condition) __builtin_expect_with_probability(!!(condition), 0, 0.999)

/* The hints that `branches.py` adds. */
#define CHANCE(condition, chance) __builtin_expect_with_probability(!!(condition), 1, chance)
#define NEVER_RUN __attribute__((cold))

/* Over half of the generated code handles errors and huge integers. This moves it out of the way. */
#define RARE(function) extern __typeof__(function) function __attribute__((cold))
RARE(CPy_AddTraceback);
RARE(CPy_AttributeError);
RARE(CPy_TypeError);
RARE(CPy_TypeErrorTraceback);
RARE(PyErr_SetString);
RARE(CPyTagged_IncRef);
RARE(CPyTagged_DecRef);
RARE(CPyTagged_XDecRef);
RARE(CPyTagged_IsEq_);
RARE(CPyTagged_IsLt_);
RARE(CPyTagged_Add_);
RARE(CPyTagged_Subtract_);
RARE(CPyTagged_Multiply_);

#include "integers.h"
#include "objects.h"
#include "lists.h"
#include "lookups.h"
#include "calls.h"

#ifndef DEFINING_SHORT_CUTS
#include "names.h"
#endif

#else

#define CHANCE(condition, chance) (condition)
#define NEVER_RUN
#define NEW_INSTANCE(type, size) (type)->tp_alloc(type, 0)
#define FREE_INSTANCE(self) Py_TYPE(self)->tp_free((PyObject *)self)

#endif
