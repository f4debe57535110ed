//! Large zeroed arrays of atomics, straight from the operating system.
//!
//! A large one costs nothing until touched, grows without a copy on Linux, and asks for huge pages, since every
//! lookup would otherwise miss the TLB.
#![allow(unsafe_code)]

use std::marker::PhantomData;
use std::sync::atomic::{AtomicU32, AtomicU64};

use memmap2::{MmapMut, MmapRaw};

use crate::Limit;

/// # Safety
/// Every bit pattern must be a value of the type, and the type must allow writes through `&self`.
pub unsafe trait Cell: Sync {}
// SAFETY: an atomic integer is any bits, and is written through shared references.
unsafe impl Cell for AtomicU32 {}
// SAFETY: as above.
unsafe impl Cell for AtomicU64 {}

pub struct Block<T: Cell> {
    map: MmapRaw,
    len: usize,
    cells: PhantomData<T>,
}

pub const HUGE_PAGE: usize = 2 << 20;

impl<T: Cell> Block<T> {
    pub fn zeroed(len: usize) -> Result<Self, Limit> {
        let map = MmapMut::map_anon(Self::bytes(len)).map_err(|_| Limit::Memory)?;
        let mut block = Self { map: map.into(), len, cells: PhantomData };
        block.choose_pages()?;
        Ok(block)
    }

    /// Linux aligns a mapping to huge pages only if its length is a multiple of them.
    fn bytes(len: usize) -> usize {
        let bytes = len.max(1) * size_of::<T>();
        if bytes > HUGE_PAGE / 2 { bytes.next_multiple_of(HUGE_PAGE) } else { bytes }
    }

    /// Asks for huge pages, but gives back the rest of a last one that would be half empty.
    #[cfg(target_os = "linux")]
    fn choose_pages(&mut self) -> Result<(), Limit> {
        if self.map.len() >= HUGE_PAGE {
            let _only_a_hint = self.map.advise(memmap2::Advice::HugePage);
        }
        let used = self.len * size_of::<T>();
        if self.map.len() - used >= HUGE_PAGE / 2 {
            // SAFETY: all the cells stay mapped where they are, and `&mut self` rules out live slices.
            unsafe { self.map.remap(used, memmap2::RemapOptions::new()) }.map_err(|_| Limit::Memory)?;
        }
        Ok(())
    }

    #[cfg(not(target_os = "linux"))]
    fn choose_pages(&mut self) -> Result<(), Limit> {
        Ok(())
    }

    /// Has all threads fetch the pages. One that is read and then written would fault twice, and the second time interrupt
    /// the other cores.
    pub fn touch(&self) {
        #[cfg(target_os = "linux")]
        {
            use rayon::prelude::*;
            let bytes = self.map.len();
            let part = if bytes < HUGE_PAGE { HUGE_PAGE / 16 } else { HUGE_PAGE };
            (0..bytes).into_par_iter().step_by(part).for_each(|start| {
                let _only_a_hint =
                    self.map.advise_range(memmap2::Advice::PopulateWrite, start, part.min(bytes - start));
            });
        }
    }

    #[cfg(target_os = "linux")]
    pub fn grow(&mut self, len: usize) -> Result<(), Limit> {
        let anywhere = memmap2::RemapOptions::new().may_move(true);
        // SAFETY: the mapping is anonymous, so all of it is backed, and `&mut self` rules out live slices.
        unsafe { self.map.remap(Self::bytes(len), anywhere) }.map_err(|_| Limit::Memory)?;
        self.len = len;
        self.choose_pages()
    }

    #[cfg(not(target_os = "linux"))]
    pub fn grow(&mut self, len: usize) -> Result<(), Limit> {
        let larger = Self::zeroed(len)?;
        let bytes = self.len.min(len) * size_of::<T>();
        // SAFETY: the mappings are distinct, both are that long, and `&mut self` rules out writers.
        unsafe { std::ptr::copy_nonoverlapping(self.map.as_ptr(), larger.map.as_mut_ptr(), bytes) };
        *self = larger;
        Ok(())
    }
}

impl<T: Cell> std::ops::Deref for Block<T> {
    type Target = [T];

    #[inline]
    fn deref(&self) -> &[T] {
        // SAFETY: the mapping is page-aligned, holds `len` cells, and lives as long as `self`.
        unsafe { std::slice::from_raw_parts(self.map.as_mut_ptr().cast(), self.len) }
    }
}
