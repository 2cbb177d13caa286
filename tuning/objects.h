/* Making and freeing instances and lists, which through Python's own functions is a third of a compile.
 *
 * Their memory is Python's, and either side may free what the other made. But what is freed here first
 * waits in a pool of its size, from which it is taken again in a few instructions. */

typedef struct {
    void *first; /* each block begins with a pointer to the next */
    Py_ssize_t room;
} Pool;

SHORT_CUT void *take_from(Pool *pool) {
    void *block = pool->first;
    pool->first = *(void **)block;
    pool->room++;
    return block;
}

SHORT_CUT void give_to(Pool *pool, void *block) {
    *(void **)block = pool->first;
    pool->first = block;
    pool->room--;
}

/* Before each object are the links of the cycle collector's lists. The low bits of `previous` are flags. */
typedef struct Links {
    struct Links *next;
    uintptr_t previous;
} Links;
#define LINK_FLAGS ((uintptr_t)3)
#define FINALISED ((uintptr_t)1)

#define MOST_POOLED_WORDS 48
SHARED extern Pool object_pools[MOST_POOLED_WORDS + 1]; /* by words; they have no room until `youngest` is known */
SHARED extern Links *youngest;                          /* the head of the collector's list of new objects */
SHARED PyObject *open_pools(PyObject *newest);

SHORT_CUT void untrack(PyObject *object) {
    Links *links = (Links *)object - 1, *next = links->next;
    if (SELDOM(next == NULL)) return;
    Links *previous = (Links *)(links->previous & ~LINK_FLAGS);
    previous->next = next;
    next->previous = (next->previous & LINK_FLAGS) | (uintptr_t)previous;
    links->next = NULL;
    links->previous &= FINALISED;
}

SHORT_CUT PyObject *revive(Pool *pool, PyTypeObject *type) {
    PyObject *object = take_from(pool);
    Links *links = (Links *)object - 1, *head = youngest, *last = (Links *)head->previous;
    last->next = links;
    links->next = head;
    links->previous = (uintptr_t)last;
    head->previous = (uintptr_t)links;
    object->ob_refcnt = 1;
    object->ob_type = type;
    return object;
}

/* Whether an instance is just its links and `size` bytes, without a dict or weak references before them. */
SHORT_CUT bool is_pooled(PyTypeObject *type, size_t size) {
    unsigned long layout = type->tp_flags & (Py_TPFLAGS_HAVE_GC | 1 << 3 | 1 << 4);
    return size <= 8 * MOST_POOLED_WORDS && layout == Py_TPFLAGS_HAVE_GC && (size_t)type->tp_basicsize == size;
}

SHORT_CUT PyObject *new_instance(PyTypeObject *type, size_t size) {
    if (SELDOM(!is_pooled(type, size))) return type->tp_alloc(type, 0);
    if (SELDOM(object_pools[size / 8].first == NULL)) return open_pools(type->tp_alloc(type, 0));
    PyObject *object = revive(&object_pools[size / 8], (PyTypeObject *)Py_NewRef(type));
    void **words = (void **)object;
    _Pragma("GCC unroll 48") for (size_t word = sizeof(PyObject) / 8; word < size / 8; word++)
        memset(words + word, 0, 8); /* whole, it would be a `rep stos`, which is slow to start */
    return object;
}

SHORT_CUT void free_instance(PyObject *object, size_t size) {
    if (SELDOM(!is_pooled(Py_TYPE(object), size) || object_pools[size / 8].room <= 0))
        Py_TYPE(object)->tp_free(object);
    else
        give_to(&object_pools[size / 8], object);
}

/* Freeing a long chain would overflow the stack. Past a depth, objects wait until the outermost is done. */
#define MOST_FREEING_DEPTH 50
SHARED extern int freeing_depth;
SHARED extern PyObject *put_off;
SHARED void free_put_off(void);

SHORT_CUT bool begin_freeing(PyObject *object, destructor dealloc) {
    if (SELDOM(freeing_depth >= MOST_FREEING_DEPTH) && Py_TYPE(object)->tp_dealloc == dealloc) {
        object->ob_refcnt = (Py_ssize_t)put_off;
        put_off = object;
        return false;
    }
    freeing_depth++;
    return true;
}

SHORT_CUT void end_freeing(void) {
    if (SELDOM(put_off != NULL) && freeing_depth == 1) free_put_off();
    freeing_depth--;
}

SHARED void dispose_of(PyObject *object);

SHORT_CUT void hold(PyObject *object) {
#if !CPY_3_12_FEATURES
    if (object->ob_refcnt == 0) __builtin_unreachable(); /* so that a `release` just after it cancels out */
#endif
    Py_INCREF(object);
}

SHORT_CUT void release(PyObject *object) {
#if CPY_3_12_FEATURES
    if (_Py_IsImmortal(object)) return;
#endif
    if (SELDOM(--object->ob_refcnt == 0)) dispose_of(object);
}

SHORT_CUT void release_if_any(PyObject *object) {
    if (object != NULL) release(object);
}
