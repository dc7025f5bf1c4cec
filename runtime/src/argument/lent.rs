//! The lists of buffers that are lent to a graph.

use std::any::{TypeId, type_name};
use std::slice::IterMut;

use cudarc::driver::{CudaSlice, CudaView, CudaViewMut, UnifiedSlice, UnifiedView, UnifiedViewMut};
use smallvec::SmallVec;

use super::opaque::OpaqueBuffer;
use super::prepared::Prepared;

/// What a [`Graph`](crate::Graph) is lent: a `&` or `&mut` reference to a slice or view, or a tuple, an
/// array or a `Vec` of such lists. It cannot be implemented outside this crate.
///
/// For a model of many buffers, list them in one function, for the recording and each replay. Let
/// the launches take views, so that one function serves a recording, an update and a step without a
/// graph.
///
/// ```no_run
/// use device_repr::cudarc::driver::{CudaSlice, CudaStream, CudaView, CudaViewMut, LaunchConfig};
/// use device_repr::{Graph, Result, SafeKernel};
///
/// struct Layer {
///     weights: CudaSlice<f32>,
///     gradient: CudaSlice<f32>,
/// }
///
/// fn lend(layers: &mut [Layer]) -> Vec<(&mut CudaSlice<f32>, &CudaSlice<f32>)> {
///     layers.iter_mut().map(|layer| (&mut layer.weights, &layer.gradient)).collect()
/// }
///
/// fn train(stream: &CudaStream, kernel: &SafeKernel, layers: &mut [Layer]) -> Result<()> {
///     let descend = |stream: &CudaStream, mut y: CudaViewMut<f32>, x: CudaView<f32>, rate: f32| {
///         kernel.launch(stream, LaunchConfig::for_num_elems(y.len() as u32), (&mut y, &x, rate))
///     };
///     let mut graph = Graph::record(stream, lend(layers), |stream, views| {
///         views.into_iter().try_for_each(|(y, x)| descend(stream, y, x, 0.1))
///     })?;
///     graph.update(|stream| {
///         let mut buffers = lend(layers).into_iter();
///         buffers.try_for_each(|(y, x)| descend(stream, y.as_view_mut(), x.as_view(), 0.05))
///     })?;
///     graph.launch(stream, lend(layers))
/// }
/// ```
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be lent to a graph",
    label = "not a list of borrowed buffers",
    note = "lend `&mut buffer` if the graph writes it and `&buffer` if not, in a tuple, an array or a `Vec`",
    note = "for a collection or an `Option` of buffers, lend `Vec::from_iter(&mut all)` or `Vec::from_iter(&all)`",
    note = "a number is not lent: the recording uses it as any closure would"
)]
pub trait Buffers: Sealed {
    /// What a recording is given: the same list, with a `CudaView` for each `&` and a `CudaViewMut` for
    /// each `&mut`.
    type Views<'v>;

    /// Appends every buffer to `lent`.
    ///
    /// # Safety
    ///
    /// The buffers stay borrowed for as long as `lent` is used.
    #[doc(hidden)]
    unsafe fn __lend(&mut self, lent: &mut Lent);

    /// Takes one of the `aliases` for each buffer.
    ///
    /// # Safety
    ///
    /// Each is the bytes of its buffer, which stays borrowed for `'v`.
    #[doc(hidden)]
    unsafe fn __views<'v>(&self, aliases: &mut IterMut<'v, CudaSlice<u8>>) -> Self::Views<'v>;
}

pub trait Sealed {}

/// A list of [`Buffers`] with its types erased.
#[derive(Debug)]
pub struct Lent {
    /// As a launch that has one parameter for each buffer.
    pub(crate) launch: Prepared,
    pub(crate) elements: SmallVec<[Element; 32]>,
}

/// The type of a buffer's elements.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Element {
    pub id: TypeId,
    pub name: &'static str,
}

impl Lent {
    #[inline]
    pub(crate) fn with_tracking(is_tracked: bool) -> Self {
        Self { launch: Prepared::with_tracking(is_tracked), elements: SmallVec::new() }
    }
}

macro_rules! references {
    (@borrow CudaView, $buffer:expr) => { &$buffer };
    (@borrow CudaViewMut, $buffer:expr) => { &mut $buffer };
    ($view:ident by $transmute:ident: $($reference:ty),*) => {$(
        impl<T> Sealed for $reference {}

        #[diagnostic::do_not_recommend]
        impl<T: 'static> Buffers for $reference {
            type Views<'v> = $view<'v, T>;

            #[inline]
            unsafe fn __lend(&mut self, lent: &mut Lent) {
                // SAFETY: the launch points to the buffer and not to this wrapper, and the caller keeps
                // the buffer borrowed.
                unsafe { lent.launch.push(&mut OpaqueBuffer(references!(@borrow $view, **self))) };
                lent.elements.push(Element { id: TypeId::of::<T>(), name: type_name::<T>() });
            }

            unsafe fn __views<'v>(&self, aliases: &mut IterMut<'v, CudaSlice<u8>>) -> Self::Views<'v> {
                // SAFETY: the alias is this buffer's bytes, so it holds as many `T`s.
                let view = aliases.next().and_then(|alias| unsafe { alias.$transmute(self.len()) });
                view.expect("each buffer has an alias of its size")
            }
        }
    )*};
}

references!(CudaView by transmute: &CudaSlice<T>, &CudaView<'_, T>, &CudaViewMut<'_, T>);
references!(CudaView by transmute: &UnifiedSlice<T>, &UnifiedView<'_, T>, &UnifiedViewMut<'_, T>);
references!(CudaViewMut by transmute_mut: &mut CudaSlice<T>, &mut CudaViewMut<'_, T>);
references!(CudaViewMut by transmute_mut: &mut UnifiedSlice<T>, &mut UnifiedViewMut<'_, T>);

macro_rules! sequences {
    ($([$($generics:tt)*] $sequence:ty => $views:ty, $collect:expr;)*) => {$(
        impl<B, $($generics)*> Sealed for $sequence {}

        impl<B: Buffers, $($generics)*> Buffers for $sequence {
            type Views<'v> = $views;

            #[inline]
            unsafe fn __lend(&mut self, lent: &mut Lent) {
                for buffers in self {
                    // SAFETY: the caller keeps every item's buffers borrowed.
                    unsafe { buffers.__lend(lent) };
                }
            }

            unsafe fn __views<'v>(&self, aliases: &mut IterMut<'v, CudaSlice<u8>>) -> Self::Views<'v> {
                // SAFETY: the items take their aliases in the order in which they were lent.
                $collect(self, |buffers: &B| unsafe { buffers.__views(aliases) })
            }
        }
    )*};
}

sequences! {
    [const N: usize] [B; N] => [B::Views<'v>; N], |all: &Self, views| all.each_ref().map(views);
    [] Vec<B> => Vec<B::Views<'v>>, |all: &Self, views| all.iter().map(views).collect();
}

macro_rules! tuples {
    (@one $($t:ident)*) => {
        impl<$($t),*> Sealed for ($($t,)*) {}

        #[allow(non_snake_case, clippy::unused_unit)]
        impl<$($t: Buffers),*> Buffers for ($($t,)*) {
            type Views<'v> = ($($t::Views<'v>,)*);

            #[inline]
            unsafe fn __lend(&mut self, _lent: &mut Lent) {
                let ($($t,)*) = self;
                $(
                    // SAFETY: the caller keeps every item's buffers borrowed.
                    unsafe { $t.__lend(_lent) };
                )*
            }

            unsafe fn __views<'v>(&self, _aliases: &mut IterMut<'v, CudaSlice<u8>>) -> Self::Views<'v> {
                let ($($t,)*) = self;
                ($(
                    // SAFETY: the items take their aliases in the order in which they were lent.
                    unsafe { $t.__views(_aliases) },
                )*)
            }
        }
    };
    () => { tuples!(@one); };
    ($first:ident $($rest:ident)*) => {
        tuples!(@one $first $($rest)*);
        tuples!($($rest)*);
    };
}

tuples!(A B C D E F G H I J K L M N O P Q R S T U V W X Y Z Aa Ab Ac Ad Ae Af);
