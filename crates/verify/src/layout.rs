//! Where each slot sits in a packed state. No slot straddles two words.

use std::cmp::Ordering;

use crate::system::Footprint;

#[derive(Clone, Copy, Debug)]
pub struct SlotWidth {
    pub bits: u32,
    /// Whether the width is known to be enough.
    pub proved: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Field {
    pub word: u32,
    pub shift: u32,
    /// The greatest value that fits.
    pub mask: u32,
}

#[derive(Clone, Debug)]
pub struct Layout {
    widths: Vec<SlotWidth>,
    order: Vec<usize>,
    pub fields: Vec<Field>,
    pub words: usize,
}

pub fn bits_for(value: u32) -> u32 {
    u32::BITS - value.leading_zeros()
}

impl Field {
    #[inline]
    pub fn get(self, state: &[u64]) -> u32 {
        (state[self.word as usize] >> self.shift) as u32 & self.mask
    }

    #[inline]
    pub fn set(self, state: &mut [u64], value: u32) {
        let word = &mut state[self.word as usize];
        *word = *word & !self.place(self.mask) | self.place(value);
    }

    /// The value, shifted to the field's position in its word.
    #[inline]
    pub fn place(self, value: u32) -> u64 {
        u64::from(value) << self.shift
    }
}

impl Layout {
    /// Keeps the slots of a group together, so that a step touches few words.
    pub fn new(widths: Vec<SlotWidth>, groups: &[Footprint]) -> Self {
        let touched = groups.iter().flat_map(|group| group.writes.iter().chain(&group.reads).copied());
        let mut placed = vec![false; widths.len()];
        let order =
            touched.chain(0..widths.len()).filter(|slot| !std::mem::replace(&mut placed[*slot], true));
        Self::arrange(order.collect(), widths)
    }

    fn arrange(order: Vec<usize>, widths: Vec<SlotWidth>) -> Self {
        let mut fields = vec![Field::default(); widths.len()];
        let mut used = vec![0];
        for &slot in order.iter().filter(|slot| widths[**slot].bits > 0) {
            let bits = widths[slot].bits;
            let mut recent = used.len().saturating_sub(4)..used.len();
            let word = recent.find(|word| used[*word] + bits <= u64::BITS).unwrap_or_else(|| {
                used.push(0);
                used.len() - 1
            });
            fields[slot] =
                Field { word: word as u32, shift: used[word], mask: u32::MAX >> (u32::BITS - bits) };
            used[word] += bits;
        }
        Self { widths, order, fields, words: used.len() }
    }

    /// A layout in which each slot holds its value, with room to spare; a slot may be a new one.
    /// With `peers`, every unproved slot as narrow as one of them grows too.
    pub fn widened(&self, needs: &[(usize, u32)], peers: bool) -> Self {
        let (mut widths, mut order) = (self.widths.clone(), self.order.clone());
        for &(slot, value) in needs {
            order.extend(widths.len()..=slot);
            widths.resize(order.len(), SlotWidth { bits: 0, proved: false });
            let old = self.widths.get(slot).map_or(0, |width| width.bits);
            let new = (old + (old / 2).max(1)).max(bits_for(value)).min(u32::BITS);
            widths[slot].bits = widths[slot].bits.max(new);
            for peer in widths.iter_mut().filter(|peer| peers && !peer.proved && peer.bits == old) {
                peer.bits = new;
            }
        }
        Self::arrange(order, widths)
    }

    /// The bits that a stored state takes. Only a state of one word is stored without padding.
    pub fn bits(&self) -> usize {
        if self.words == 1 {
            self.widths.iter().map(|width| width.bits as usize).sum()
        } else {
            self.words * 64
        }
    }

    pub fn pack(&self, values: impl IntoIterator<Item = u32>, state: &mut [u64]) {
        state.fill(0);
        for (field, value) in self.fields.iter().zip(values) {
            state[field.word as usize] |= field.place(value);
        }
    }

    pub fn values<'a>(&'a self, state: &'a [u64]) -> impl Iterator<Item = u32> + 'a {
        self.fields.iter().map(|field| field.get(state))
    }

    /// An order on states that does not depend on how they are packed or when they were found.
    pub fn compare(&self, left: &[u64], right: &[u64]) -> Ordering {
        self.values(left).cmp(self.values(right))
    }
}
