/* Puts each short cut in the place of the function that the generated code calls. */

#define CPyTagged_Add add
#define CPyTagged_Subtract subtract
#define CPyTagged_Multiply multiply
#define CPyTagged_And bits_and
#define CPyTagged_Or bits_or
#define CPyTagged_Xor bits_xor
#define CPyTagged_Lshift shift_left
#define CPyTagged_Rshift shift_right
#define CPyTagged_StealAsObject box_int
#define CPyTagged_FromObject unbox_int
#define CPyTagged_BorrowFromObject borrow_int
#define CPyTagged_INCREF hold_int
#define CPyTagged_DECREF release_int
#define CPyTagged_CheckLong IS_HUGE
#define PyNumber_InPlaceAdd add_boxed
#define PyNumber_InPlaceSubtract subtract_boxed
#define PyNumber_InPlaceOr or_boxed

#undef CPy_INCREF
#undef CPy_DECREF
#undef Py_DECREF
#undef Py_XDECREF
#undef CPy_TRASHCAN_BEGIN
#undef CPy_TRASHCAN_END
#define CPy_INCREF(object) hold((PyObject *)(object))
#define CPy_DECREF(object) release((PyObject *)(object))
#define Py_DECREF(object) release((PyObject *)(object))
#define Py_XDECREF(object) release_if_any((PyObject *)(object))
#define PyObject_GC_UnTrack(object) untrack((PyObject *)(object))
#define CPy_TRASHCAN_BEGIN(self, dealloc) if (begin_freeing((PyObject *)self, (destructor)dealloc)) {
#define CPy_TRASHCAN_END(self) end_freeing(); }
#define NEW_INSTANCE new_instance
#define FREE_INSTANCE(self) free_instance((PyObject *)self, sizeof *self)

#define PyList_New new_list
#define PyList_Append append_item
#define CPyList_GetItem get_item
#define CPyList_GetItemShort get_item
#define CPyList_GetItemBorrow borrow_item
#define CPyList_GetItemShortBorrow borrow_item
#define CPyList_SetItem set_item
#define CPyList_PopLast pop_item
#define CPyList_GetSlice slice_list
#define CPyList_Copy copy_list
#define CPyList_Extend extend_list
#define PySequence_List as_list
#define CPySequence_Concat join_lists
#define CPySequence_InPlaceConcat join_in_place
#define CPySequence_Multiply repeat_list

#define CPyDict_GetItem get_entry
#define CPyDict_Get get_entry_or
#define CPyDict_GetWithNone(dict, key) get_entry_or(dict, key, Py_None)
#define CPyDict_SetDefault get_entry_or_add
#define PyDict_Contains has_key
#define PySequence_Contains has_item

#define PyObject_Vectorcall call
#define CPyArg_ParseStackAndKeywordsOneArg(...) PARSE(CPyArg_ParseStackAndKeywordsOneArg, __VA_ARGS__)
#define CPyArg_ParseStackAndKeywordsSimple(...) PARSE(CPyArg_ParseStackAndKeywordsSimple, __VA_ARGS__)
