//! The special instructions that lookups need: prefetches, and a test of a whole bucket.
#![allow(unsafe_code)]

use std::sync::atomic::AtomicU32;

pub const BUCKET: usize = 8;

#[derive(Clone, Copy)]
pub enum Intent {
    Read,
    /// Also takes the cell from other cores' caches, for which an atomic change would otherwise wait.
    Write,
}

/// Starts to load a cell that will be needed soon. The index need not be in range.
#[inline(always)]
pub fn prefetch<T>(cells: &[T], index: usize, intent: Intent) {
    let address = cells.as_ptr().wrapping_add(index);
    match intent {
        Intent::Read => branches::prefetch_read_data::<T, 0>(address),
        Intent::Write => branches::prefetch_write_data::<T, 0>(address),
    }
}

/// A bit for each cell that is 0, or has the tag in the bits of the mask.
#[cfg(target_arch = "x86_64")]
#[inline(always)]
pub fn empty_or_tagged(cells: &[AtomicU32; BUCKET], mask: u32, tag: u32) -> u8 {
    use std::arch::x86_64::*;
    let (low, high): (__m128i, __m128i);
    // SAFETY: every x86-64 has SSE2. The loads stay within the cells, and read each as a relaxed load does;
    // the intrinsic for them would be a data race.
    unsafe {
        std::arch::asm!(
            "movdqu {low}, [{cells}]",
            "movdqu {high}, [{cells} + 16]",
            low = out(xmm_reg) low,
            high = out(xmm_reg) high,
            cells = in(reg) cells.as_ptr(),
            options(nostack, preserves_flags, readonly),
        );
        let (zero, mask, tag) =
            (_mm_setzero_si128(), _mm_set1_epi32(mask as i32), _mm_set1_epi32(tag as i32));
        let test =
            |four| _mm_or_si128(_mm_cmpeq_epi32(four, zero), _mm_cmpeq_epi32(_mm_and_si128(four, mask), tag));
        _mm_movemask_epi8(_mm_packs_epi16(_mm_packs_epi32(test(low), test(high)), zero)) as u8
    }
}

#[cfg(not(target_arch = "x86_64"))]
pub use one_by_one as empty_or_tagged;

#[cfg(any(test, not(target_arch = "x86_64")))]
#[inline(always)]
pub fn one_by_one(cells: &[AtomicU32; BUCKET], mask: u32, tag: u32) -> u8 {
    let values = cells.iter().rev().map(|cell| cell.load(std::sync::atomic::Ordering::Relaxed));
    values.fold(0, |bits, value| bits << 1 | u8::from((value == 0) | (value & mask == tag)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bucket_is_tested_as_its_cells_would_be() {
        let (mask, tag) = (0xffff_f000, 0x8000_1000);
        let values = [0, 1, tag, tag | 0xfff, tag ^ 0x1000, tag ^ 0x8000_0000, u32::MAX];
        assert_eq!(empty_or_tagged(&std::array::from_fn(|at| values[at % 7].into()), mask, tag), 0b1000_1101);
        let mut random = fastrand::Rng::with_seed(0);
        for _ in 0..1000 {
            let cells = std::array::from_fn(|_| values[random.usize(..values.len())].into());
            let tag = [0, tag][random.usize(..2)];
            assert_eq!(empty_or_tagged(&cells, mask, tag), one_by_one(&cells, mask, tag));
        }
    }
}
