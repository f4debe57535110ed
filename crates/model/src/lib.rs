//! The kernel: what a model is and how it moves. Nothing here searches, reads or prints.

pub mod diagnostic;
pub mod event;
pub mod kernel;
pub mod pt;

/// Declares a typed index, so that one kind of index can never be passed as another.
#[macro_export]
macro_rules! index_type {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(pub u32);

        impl $name {
            pub fn new(index: usize) -> Self {
                Self(u32::try_from(index).expect("input limits keep indices below 2^32"))
            }

            pub fn index(self) -> usize {
                self.0 as usize
            }
        }
    };
}
