//! The kernel: what a model is and how it moves. Nothing here searches, reads or prints.

pub mod diagnostic;
pub mod event;
pub mod kernel;
pub mod meaning;
pub mod protocol;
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

            #[inline]
            pub fn index(self) -> usize {
                self.0 as usize
            }
        }
    };
}

/// Lets a struct's tables be indexed by their typed indices.
macro_rules! index_by {
    ($owner:ty: $($id:ty => $field:ident: $item:ty),*) => {$(
        impl std::ops::Index<$id> for $owner {
            type Output = $item;

            #[inline]
            fn index(&self, id: $id) -> &$item {
                &self.$field[id.index()]
            }
        }

        impl std::ops::IndexMut<$id> for $owner {
            fn index_mut(&mut self, id: $id) -> &mut $item {
                &mut self.$field[id.index()]
            }
        }
    )*};
}
use index_by;
