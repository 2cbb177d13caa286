/* Looking for an int, a string or an instance, without the calls that hash it and compare it. */

SHARED PyObject *get_entry(PyObject *dict, PyObject *key);
SHARED PyObject *get_entry_or(PyObject *dict, PyObject *key, PyObject *otherwise);
SHARED PyObject *get_entry_or_add(PyObject *dict, PyObject *key, PyObject *value);
SHARED int has_key(PyObject *dict, PyObject *key);
SHARED int has_item(PyObject *sequence, PyObject *wanted);
