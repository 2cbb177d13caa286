#define DEFINING_SHORT_CUTS
#include "tuning.h"

#ifdef TUNED

/* A dict's table. Its slots hold indexes of the entries, which follow them. */
typedef struct {
    Py_ssize_t references;
    uint8_t log2_slots, log2_slot_bytes, kind;
    uint32_t version;
    Py_ssize_t usable, used;
    int8_t slots[];
} Table;
enum { ANY_KEYS, STRING_KEYS }; /* the kinds of table that hold their own values */
enum { EMPTY_SLOT = -1 };       /* lower ones are those of deleted entries */

typedef struct {
    Py_hash_t hash;
    PyObject *key, *value;
} Entry;

typedef struct {
    PyObject *key, *value;
} StringEntry;

#define UNSURE ((PyObject *)1) /* only Python's own search can tell */
#define MOST_LOG2_SLOTS 15     /* above it, a slot has more than two bytes */
#define CACHED_HASH(string) (((PyASCIIObject *)(string))->hash)

/* Runs the statement for the index of each entry that a hash leads to, in Python's order. */
#define FOR_EACH_CANDIDATE(table, hash, index)                                                               \
    for (size_t mask = ((size_t)1 << table->log2_slots) - 1, rest = hash, slot = rest & mask;                \
         (index = table->log2_slots < 8 ? table->slots[slot] : ((int16_t *)table->slots)[slot]) != EMPTY_SLOT; \
         rest >>= 5, slot = (5 * slot + rest + 1) & mask)                                                    \
        if (index >= 0)

SHORT_CUT void *entries_of(Table *table) {
    return table->slots + ((size_t)1 << table->log2_slot_bytes);
}

SHORT_CUT PyObject *find_int(Table *table, PyObject *key) {
    if (table->kind != ANY_KEYS) return NULL;
    CPyTagged number = borrow_int(key);
    Py_hash_t hash = (Py_ssize_t)number >> 1; /* an int is its own hash, but for these */
    if (IS_HUGE(number) || SELDOM(hash == -1 || hash >> 60 != hash >> 63)) return UNSURE;
    Py_ssize_t index;
    FOR_EACH_CANDIDATE(table, hash, index) {
        Entry *entry = (Entry *)entries_of(table) + index;
        if (entry->hash != hash) continue;
        bool same = entry->key == key || (PyLong_CheckExact(entry->key) && borrow_int(entry->key) == number);
        return same ? entry->value : UNSURE;
    }
    return NULL;
}

SHORT_CUT PyObject *find_string(Table *table, PyObject *key) {
    Py_hash_t hash = CACHED_HASH(key);
    if (table->kind != STRING_KEYS || hash == -1) return UNSURE;
    Py_ssize_t index;
    FOR_EACH_CANDIDATE(table, hash, index) {
        StringEntry *entry = (StringEntry *)entries_of(table) + index;
        if (entry->key == key) return entry->value;
        if (CACHED_HASH(entry->key) == hash) return CPyStr_Equal(entry->key, key) == 1 ? entry->value : UNSURE;
    }
    return NULL;
}

/* The value, borrowed; NULL if there is none; or UNSURE. */
static APART PyObject *find(PyObject *dict, PyObject *key) {
    if (SELDOM(!PyDict_CheckExact(dict))) return UNSURE;
    Table *table = (Table *)((PyDictObject *)dict)->ma_keys;
    if (SELDOM(table->log2_slots > MOST_LOG2_SLOTS)) return UNSURE;
    if (PyLong_CheckExact(key)) return find_int(table, key);
    return PyUnicode_CheckExact(key) ? find_string(table, key) : UNSURE;
}

APART PyObject *get_entry(PyObject *dict, PyObject *key) {
    PyObject *found = find(dict, key);
    return found == NULL || found == UNSURE ? CPyDict_GetItem(dict, key) : Py_NewRef(found);
}

APART PyObject *get_entry_or(PyObject *dict, PyObject *key, PyObject *otherwise) {
    PyObject *found = find(dict, key);
    return found == UNSURE ? CPyDict_Get(dict, key, otherwise) : Py_NewRef(found == NULL ? otherwise : found);
}

APART PyObject *get_entry_or_add(PyObject *dict, PyObject *key, PyObject *value) {
    PyObject *found = find(dict, key);
    return found == NULL || found == UNSURE ? CPyDict_SetDefault(dict, key, value) : Py_NewRef(found);
}

APART int has_key(PyObject *dict, PyObject *key) {
    PyObject *found = find(dict, key);
    return found == UNSURE ? PyDict_Contains(dict, key) : found != NULL;
}

/* Whether two objects of one type, which are not the same object, are plainly not equal either. */
SHORT_CUT bool differ(PyObject *a, PyObject *b) {
    if (PyLong_CheckExact(a)) return IS_COMPACT(a) && IS_COMPACT(b) && COMPACT_VALUE(a) != COMPACT_VALUE(b);
    if (PyUnicode_CheckExact(a))
        return CACHED_HASH(a) != CACHED_HASH(b) && CACHED_HASH(a) != -1 && CACHED_HASH(b) != -1;
    return Py_TYPE(a)->tp_richcompare == PyBaseObject_Type.tp_richcompare;
}

APART int has_item(PyObject *sequence, PyObject *wanted) {
    if (!PyList_CheckExact(sequence) && !PyTuple_CheckExact(sequence)) return PySequence_Contains(sequence, wanted);
    PyObject **items = PySequence_Fast_ITEMS(sequence);
    for (Py_ssize_t position = 0; position < Py_SIZE(sequence); position++) {
        PyObject *item = items[position];
        if (item == wanted) return 1;
        if (Py_TYPE(item) != Py_TYPE(wanted) || !differ(wanted, item)) return PySequence_Contains(sequence, wanted);
    }
    return 0;
}

#endif
