//! The command's memory allocator.
#![allow(unsafe_code)]

// A run makes and drops many small values.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// What an idle thread has freed stays resident, and would count against the memory limit of a search.
pub fn give_back_freed_memory() {
    // SAFETY: it has no precondition, and touches only blocks that are free.
    unsafe { libmimalloc_sys::mi_collect(true) }
}
