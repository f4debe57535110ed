//! A set of markings, numbered as they come. Each is kept as its marked places, in numbers of variable length.

use std::hash::BuildHasher;

use colloquy_model::pt::Tokens;
use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::{Budget, Limit};

#[derive(Default)]
pub struct Markings {
    bytes: Vec<u8>,
    starts: Vec<usize>,
    /// By hash, or by one of the numbers after it.
    numbers: FxHashMap<u64, u32>,
}

impl Markings {
    /// With this one as number 0.
    pub fn starting_at(marking: &[Tokens]) -> Self {
        let mut all = Self::default();
        all.add(marking, &Budget::default()).expect("no limit applies");
        all
    }

    fn stored(&self, number: u32) -> &[u8] {
        let end = self.starts.get(number as usize + 1).copied();
        &self.bytes[self.starts[number as usize]..end.unwrap_or(self.bytes.len())]
    }

    /// Its number, and whether it is new.
    pub fn add(&mut self, marking: &[Tokens], budget: &Budget) -> Result<(u32, bool), Limit> {
        let (mut code, mut previous) = (smallvec::SmallVec::<[u8; 256]>::new(), 0);
        for (place, tokens) in (0..).zip(marking).filter(|(_, tokens)| **tokens > 0) {
            for mut number in [place - std::mem::replace(&mut previous, place), *tokens] {
                while number >= 128 {
                    code.push(number as u8 | 128);
                    number >>= 7;
                }
                code.push(number as u8);
            }
        }
        let mut key = FxBuildHasher.hash_one(&code[..]);
        while let Some(&known) = self.numbers.get(&key) {
            if *self.stored(known) == *code {
                return Ok((known, false));
            }
            key = key.wrapping_add(1);
        }
        if self.starts.len() % 4096 == 4095 {
            // Its tables and its user's may all double at once.
            budget.afford(self.bytes.len() + 64 * self.starts.len() + 4096 * code.len())?;
        }
        let number = u32::try_from(self.starts.len()).map_err(|_| Limit::Memory)?;
        self.numbers.insert(key, number);
        self.starts.push(self.bytes.len());
        self.bytes.extend_from_slice(&code);
        Ok((number, true))
    }

    pub fn read(&self, number: u32, marking: &mut [Tokens]) {
        let (mut place, digits) = (0, self.stored(number).split_inclusive(|byte| *byte < 128));
        let mut numbers =
            digits.map(|own| own.iter().rfold(0, |high, byte| high << 7 | u32::from(byte & 127)));
        marking.fill(0);
        while let Some((gap, tokens)) = numbers.next().zip(numbers.next()) {
            place += gap as usize;
            marking[place] = tokens;
        }
    }
}
