/* The pools of `objects.h`, and the lists that are made from them. */
#define DEFINING_SHORT_CUTS
#include "tuning.h"

#ifdef TUNED

#define ITEMS(list) (((PyListObject *)(list))->ob_item)
#define CAPACITY(list) (((PyListObject *)(list))->allocated)
/* A pool hands out blocks in no order of address, so a large one would be slower than Python's own heap. */
#define POOL_BLOCKS 128
#define POOL_BYTES (128 * 1024)
#define LARGEST_BUFFER 13 /* as a power of two of items */

Pool object_pools[MOST_POOLED_WORDS + 1];
static Pool buffer_pools[LARGEST_BUFFER + 1]; /* each has room for at least that power of two of items */
Links *youngest;
int freeing_depth;
PyObject *put_off; /* chained through their counts of references */

/* `newest` has just been made, so it is last in the collector's list, whose head comes next. */
APART PyObject *open_pools(PyObject *newest) {
    if (youngest != NULL || newest == NULL) return newest;
    youngest = ((Links *)newest - 1)->next;
    for (int words = 1; words <= MOST_POOLED_WORDS; words++) object_pools[words].room = POOL_BLOCKS;
    for (int power = 2; power <= LARGEST_BUFFER; power++)
        buffer_pools[power].room = Py_MIN(POOL_BLOCKS, POOL_BYTES / (8 << power));
    return newest;
}

APART void free_put_off(void) {
    while (put_off != NULL) {
        PyObject *object = put_off;
        put_off = (PyObject *)object->ob_refcnt;
        object->ob_refcnt = 0;
        Py_TYPE(object)->tp_dealloc(object);
    }
}

SHORT_CUT void free_buffer(PyObject **items, Py_ssize_t capacity) {
    int power = 63 - __builtin_clzll(capacity | 1);
    if (SELDOM(power > LARGEST_BUFFER || buffer_pools[power].room <= 0))
        PyMem_Free(items);
    else
        give_to(&buffer_pools[power], items);
}

#define LIST_POOL (&object_pools[sizeof(PyListObject) / 8])

/* Two items, which processors compare and store at once. */
typedef uintptr_t Pair __attribute__((vector_size(16), aligned(8), may_alias));
#define RUN 8
#define LONG_LIST 48

SHORT_CUT bool is_run_of(PyObject **items, PyObject *item) {
    Pair *pairs = (Pair *)items, both = {(uintptr_t)item, (uintptr_t)item};
    Pair others = (pairs[0] ^ both) | (pairs[1] ^ both) | (pairs[2] ^ both) | (pairs[3] ^ both);
    return (others[0] | others[1]) == 0;
}

/* A long list is usually a table that was filled with one item, and still has it in most places. Releases all
 * but the first few items, and returns how many those are. */
static APART Py_ssize_t release_table(PyObject **items, Py_ssize_t size) {
    PyObject *filler = items[size - 1];
    if (filler == NULL || filler != items[size - 2]) return size;
    Py_ssize_t fillers = 0;
    for (; size >= RUN; size -= RUN) {
        if (is_run_of(items + size - RUN, filler)) {
            fillers += RUN;
            continue;
        }
        _Pragma("GCC unroll 1") for (Py_ssize_t position = size - 1; position >= size - RUN; position--) {
            if (items[position] == filler)
                fillers++;
            else if (items[position] != NULL)
                release(items[position]);
        }
    }
    Py_SET_REFCNT(filler, Py_REFCNT(filler) - (fillers - 1));
    release(filler);
    return size;
}

static APART void free_list(PyObject *list) {
    untrack(list);
    if (!begin_freeing(list, PyList_Type.tp_dealloc)) return;
    PyObject **items = ITEMS(list);
    if (items != NULL) {
        Py_ssize_t position = PyList_GET_SIZE(list);
        if (position >= LONG_LIST) position = release_table(items, position);
        while (--position >= 0)
            if (items[position] != NULL) release(items[position]);
        free_buffer(items, CAPACITY(list));
    }
    if (SELDOM(LIST_POOL->room <= 0))
        PyObject_GC_Del(list);
    else
        give_to(LIST_POOL, list);
    end_freeing();
}

APART void dispose_of(PyObject *object) {
    if (PyList_CheckExact(object))
        free_list(object);
    else
        Py_TYPE(object)->tp_dealloc(object);
}

/* Making lists */

SHORT_CUT PyObject *empty_list(void) {
    if (SELDOM(LIST_POOL->first == NULL)) return open_pools(PyList_New(0));
    PyObject *list = revive(LIST_POOL, &PyList_Type);
    Py_SET_SIZE(list, 0);
    ITEMS(list) = NULL;
    CAPACITY(list) = 0;
    return list;
}

SHORT_CUT bool is_pooled_size(Py_ssize_t size) {
    return (size_t)size <= 1 << LARGEST_BUFFER;
}

/* Gives a list that has none a buffer for `size` items, from 1 to the largest pooled. */
SHORT_CUT bool give_buffer(PyObject *list, Py_ssize_t size) {
    int power = 64 - __builtin_clzll((size - 1) | (SHORT_LIST - 1));
    Pool *pool = &buffer_pools[power];
    PyObject **items = SELDOM(pool->first == NULL) ? PyMem_Malloc(8 << power) : take_from(pool);
    if (SELDOM(items == NULL)) return PyErr_NoMemory(), false;
    ITEMS(list) = items;
    CAPACITY(list) = 1 << power;
    return true;
}

/* The caller must set its items before anything else is allocated. */
SHORT_CUT PyObject *unfilled_list(Py_ssize_t size) {
    if (SELDOM(!is_pooled_size(size))) return PyList_New(size);
    PyObject *list = empty_list();
    if (SELDOM(list == NULL) || size == 0) return list;
    if (!give_buffer(list, size)) return dispose_of(list), NULL;
    Py_SET_SIZE(list, size);
    return list;
}

/* mypyc's own functions raise the error. `item` is what was to be stored, if anything. */
void refuse_index(PyObject *list, CPyTagged index, PyObject *item) {
    if (item == NULL)
        CPyList_GetItemBorrow(list, index);
    else
        CPyList_SetItem(list, index, item);
}

APART PyObject *new_empty_list(void) {
    return empty_list();
}

APART PyObject *new_short_list(Py_ssize_t size) {
    PyObject *list = unfilled_list(SHORT_LIST);
    if (SELDOM(list == NULL)) return NULL;
    memset(ITEMS(list), 0, 8 * SHORT_LIST);
    Py_SET_SIZE(list, size);
    return list;
}

APART PyObject *new_long_list(Py_ssize_t size) {
    if ((size_t)size - 1 < SHORT_LIST) return new_short_list(size);
    PyObject *list = unfilled_list(size);
    if (list != NULL && size > 0 && is_pooled_size(size)) memset(ITEMS(list), 0, 8 * size);
    return list;
}

/* Makes room for `size` items, which must be a pooled size. */
SHORT_CUT bool reserve(PyObject *list, Py_ssize_t size) {
    PyObject **old = ITEMS(list);
    Py_ssize_t capacity = CAPACITY(list);
    if (size <= capacity) return true;
    if (!give_buffer(list, size)) return false;
    if (old != NULL) {
        memcpy(ITEMS(list), old, 8 * PyList_GET_SIZE(list));
        free_buffer(old, capacity);
    }
    return true;
}

APART int append_to_full(PyObject *list, PyObject *item) {
    Py_ssize_t size = PyList_GET_SIZE(list);
    if (SELDOM(!is_pooled_size(size + 1))) return PyList_Append(list, item);
    if (!reserve(list, size + 1)) return -1;
    ITEMS(list)[size] = Py_NewRef(item);
    Py_SET_SIZE(list, size + 1);
    return 0;
}

SHORT_CUT void copy_items(PyObject **to, PyObject **from, Py_ssize_t count) {
    for (Py_ssize_t position = 0; position < count; position++) to[position] = Py_NewRef(from[position]);
}

/* With nothing in the pool of lists, making one may run the collector, and so change any other list. */
SHORT_CUT bool is_quick(PyObject *list) {
    return PyList_CheckExact(list) && LIST_POOL->first != NULL && is_pooled_size(2 * PyList_GET_SIZE(list));
}

static PyObject *part_of(PyObject *list, Py_ssize_t start, Py_ssize_t end) {
    PyObject *part = unfilled_list(end - start);
    if (part != NULL) copy_items(ITEMS(part), ITEMS(list) + start, end - start);
    return part;
}

APART PyObject *slice_list(PyObject *list, CPyTagged start, CPyTagged end) {
    if (!is_quick(list) || (Py_ssize_t)(start | end) < 0 || IS_HUGE(start | end)) return CPyList_GetSlice(list, start, end);
    Py_ssize_t last = Py_MIN((Py_ssize_t)(end >> 1), PyList_GET_SIZE(list));
    return part_of(list, Py_MIN((Py_ssize_t)(start >> 1), last), last);
}

APART PyObject *copy_list(PyObject *list) {
    return is_quick(list) ? part_of(list, 0, PyList_GET_SIZE(list)) : CPyList_Copy(list);
}

APART PyObject *as_list(PyObject *iterable) {
    return is_quick(iterable) ? part_of(iterable, 0, PyList_GET_SIZE(iterable)) : PySequence_List(iterable);
}

APART PyObject *join_lists(PyObject *first, PyObject *second) {
    if (!is_quick(first) || !is_quick(second)) return CPySequence_Concat(first, second);
    Py_ssize_t size = PyList_GET_SIZE(first), more = PyList_GET_SIZE(second);
    PyObject *joined = unfilled_list(size + more);
    if (joined == NULL) return NULL;
    copy_items(ITEMS(joined), ITEMS(first), size);
    copy_items(ITEMS(joined) + size, ITEMS(second), more);
    return joined;
}

SHORT_CUT bool fit_together(PyObject *list, PyObject *more) {
    return PyList_CheckExact(list) && PyList_CheckExact(more) &&
           is_pooled_size(PyList_GET_SIZE(list) + PyList_GET_SIZE(more));
}

static bool append_all(PyObject *list, PyObject *more) {
    Py_ssize_t size = PyList_GET_SIZE(list), count = PyList_GET_SIZE(more);
    if (count == 0) return true;
    if (!reserve(list, size + count)) return false;
    copy_items(ITEMS(list) + size, ITEMS(more), count);
    Py_SET_SIZE(list, size + count);
    return true;
}

APART PyObject *extend_list(PyObject *list, PyObject *more) {
    if (!fit_together(list, more)) return CPyList_Extend(list, more);
    return append_all(list, more) ? Py_NewRef(Py_None) : NULL;
}

APART PyObject *join_in_place(PyObject *list, PyObject *more) {
    if (!fit_together(list, more)) return CPySequence_InPlaceConcat(list, more);
    return append_all(list, more) ? Py_NewRef(list) : NULL;
}

APART PyObject *repeat_list(PyObject *list, CPyTagged times) {
    Py_ssize_t size = as_position(times);
    if (!is_quick(list) || PyList_GET_SIZE(list) != 1 || !is_pooled_size(size)) return CPySequence_Multiply(list, times);
    PyObject *repeated = unfilled_list(size), *item = ITEMS(list)[0];
    if (repeated == NULL) return NULL;
    Pair *pairs = (Pair *)ITEMS(repeated), both = {(uintptr_t)item, (uintptr_t)item};
    for (Py_ssize_t pair = 0; 2 * pair < size; pair += 2) /* buffers are multiples of four items */
        pairs[pair] = pairs[pair + 1] = both;
    Py_SET_REFCNT(item, Py_REFCNT(item) + size); /* which leaves an immortal object alone */
    return repeated;
}

#endif
