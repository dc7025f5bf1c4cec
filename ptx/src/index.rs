/// Declares a type for the positions in one kind of list, so that they are not taken for another's.
#[macro_export]
macro_rules! index_type {
    ($(#[$attribute:meta])* $visibility:vis struct $name:ident;) => {
        $(#[$attribute])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        $visibility struct $name(u32);

        impl $name {
            /// The one at `index`, which must be less than 2^32.
            pub const fn new(index: usize) -> Self {
                assert!(index <= u32::MAX as usize);
                Self(index as u32)
            }

            /// Adds `item` to the end of `list`, and returns its position.
            pub fn push<T>(list: &mut Vec<T>, item: T) -> Self {
                list.push(item);
                Self::new(list.len() - 1)
            }

            /// The position, counted from 0.
            #[inline(always)]
            pub const fn index(self) -> usize {
                self.0 as usize
            }
        }

        $crate::index_type!($name indexes [T]);
        $crate::index_type!($name indexes Vec<T>);
    };
    ($name:ident indexes $list:ty) => {
        impl<T> std::ops::Index<$name> for $list {
            type Output = T;

            #[inline(always)]
            fn index(&self, at: $name) -> &T {
                &self[at.index()]
            }
        }

        impl<T> std::ops::IndexMut<$name> for $list {
            #[inline(always)]
            fn index_mut(&mut self, at: $name) -> &mut T {
                &mut self[at.index()]
            }
        }
    };
}
