/* Calling a compiled function that is held in a variable, as passes and handlers are. */

typedef PyObject *(*FastFunction)(PyObject *self, PyObject *const *args, Py_ssize_t count, PyObject *names);

/* Like a direct call, it does not count towards Python's limit on recursion. */
SHORT_CUT PyObject *call(PyObject *callable, PyObject *const *args, size_t count, PyObject *names) {
    PyCFunctionObject *function = (PyCFunctionObject *)callable;
    if (!Py_IS_TYPE(callable, &PyCFunction_Type) || function->m_ml->ml_flags != (METH_FASTCALL | METH_KEYWORDS))
        return PyObject_Vectorcall(callable, args, count, names);
    FastFunction code = (FastFunction)(void (*)(void))function->m_ml->ml_meth;
    return code(function->m_self, args, PyVectorcall_NARGS(count), names);
}

SHORT_CUT int unpack(PyObject *const *args, Py_ssize_t count, PyObject **const *places) {
    _Pragma("GCC unroll 4") for (Py_ssize_t position = 0; position < count; position++)
        *places[position] = args[position];
    return 1;
}

/* Where every argument is given, and by position. mypyc parses in this way only if all of them can be. */
#define PLACES(...) ((PyObject **const[]){__VA_ARGS__})
#define COUNT_OF(...) (Py_ssize_t)(sizeof PLACES(__VA_ARGS__) / sizeof(PyObject **))
#define PARSE(otherwise, args, count, names, parser, ...)                                    \
    ((names) == NULL && (Py_ssize_t)(count) == COUNT_OF(__VA_ARGS__)                         \
         ? unpack(args, COUNT_OF(__VA_ARGS__), PLACES(__VA_ARGS__))                          \
         : otherwise(args, count, names, parser, __VA_ARGS__))
