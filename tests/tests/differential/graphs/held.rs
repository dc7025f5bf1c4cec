//! The memory that the steps of a recording can use, and how it is lent to a graph.

use std::collections::BTreeMap;
use std::ops::Range;

use cudarc::driver::{CudaSlice, CudaView, CudaViewMut, UnifiedSlice, UnifiedView, UnifiedViewMut};
use device_repr::Buffers;

use super::program::{Loan, Name};
use crate::buffers::{Memory, Source, Target};

pub enum Held<'a> {
    Read(Source<'a>),
    Write(Target<'a>),
    Temporary(CudaSlice<f32>),
}

pub type Holdings<'a> = BTreeMap<Name, Held<'a>>;

impl Held<'_> {
    pub fn source(&self, range: Range<usize>) -> Source<'_> {
        match self {
            Self::Temporary(slice) => Source::View(slice.slice(range)),
            Self::Read(Source::Slice(slice)) => Source::View(slice.slice(range)),
            Self::Read(Source::View(view)) => Source::View(view.slice(range)),
            Self::Read(Source::Unified(slice)) => Source::UnifiedView(slice.slice(range)),
            Self::Read(Source::UnifiedView(view)) => Source::UnifiedView(view.slice(range)),
            Self::Write(Target::Slice(slice)) => Source::View(slice.slice(range)),
            Self::Write(Target::View(view)) => Source::View(view.slice(range)),
            Self::Write(Target::Unified(slice)) => Source::UnifiedView(slice.slice(range)),
            Self::Write(Target::UnifiedView(view)) => Source::UnifiedView(view.slice(range)),
        }
    }

    pub fn target(&mut self, range: Range<usize>) -> Target<'_> {
        match self {
            Self::Temporary(slice) => Target::View(slice.slice_mut(range)),
            Self::Read(_) => unreachable!("the generator writes only what is lent with `&mut`"),
            Self::Write(Target::Slice(slice)) => Target::View(slice.slice_mut(range)),
            Self::Write(Target::View(view)) => Target::View(view.slice_mut(range)),
            Self::Write(Target::Unified(slice)) => Target::UnifiedView(slice.slice_mut(range)),
            Self::Write(Target::UnifiedView(view)) => Target::UnifiedView(view.slice_mut(range)),
        }
    }
}

pub fn borrow<'a>(buffers: &'a mut [Memory], loans: &[Loan]) -> Holdings<'a> {
    let mut holdings = Holdings::new();
    for (buffer, (memory, loan)) in buffers.iter_mut().zip(loans).enumerate() {
        let views = match *loan {
            Loan::None => vec![],
            Loan::Read(part) => vec![Held::Read(memory.source(part))],
            Loan::Write(part) => vec![Held::Write(memory.target(part))],
            Loan::Halves => memory.halves().map(Held::Write).into(),
        };
        holdings.extend(
            [false, true].map(|is_second| Name::View { buffer, is_second }).into_iter().zip(views),
        );
    }
    holdings
}

/// A list for each type that a graph can be lent.
pub type Lists<'a, 'b> = (
    Vec<&'a CudaSlice<f32>>,
    Vec<&'a CudaView<'b, f32>>,
    Vec<&'a UnifiedSlice<f32>>,
    Vec<&'a UnifiedView<'b, f32>>,
    Vec<&'a mut CudaSlice<f32>>,
    Vec<&'a mut CudaViewMut<'b, f32>>,
    Vec<&'a mut UnifiedSlice<f32>>,
    Vec<&'a mut UnifiedViewMut<'b, f32>>,
);

/// The `holdings` as a graph takes them, and their names in that order.
pub fn lists<'a, 'b>(holdings: &'a mut Holdings<'b>) -> (Lists<'a, 'b>, Vec<Name>) {
    let (mut lists, mut names) = (Lists::default(), <[Vec<Name>; 8]>::default());
    macro_rules! push {
        ($list:tt, $name:expr, $buffer:expr) => {{
            lists.$list.push($buffer);
            names[$list].push($name);
        }};
    }
    for (&name, held) in holdings {
        match held {
            Held::Read(Source::Slice(slice)) => push!(0, name, slice),
            Held::Read(Source::View(view)) => push!(1, name, view),
            Held::Read(Source::Unified(slice)) => push!(2, name, slice),
            Held::Read(Source::UnifiedView(view)) => push!(3, name, view),
            Held::Write(Target::Slice(slice)) => push!(4, name, slice),
            Held::Write(Target::View(view)) => push!(5, name, view),
            Held::Write(Target::Unified(slice)) => push!(6, name, slice),
            Held::Write(Target::UnifiedView(view)) => push!(7, name, view),
            Held::Temporary(_) => unreachable!("only a recording has temporaries"),
        }
    }
    (lists, names.concat())
}

/// What a recording holds, from the views that it is given for [`lists`].
pub fn of_views<'v>(views: <Lists as Buffers>::Views<'v>, names: Vec<Name>) -> Holdings<'v> {
    let reads = [views.0, views.1, views.2, views.3].into_iter().flatten().map(Source::View);
    let writes = [views.4, views.5, views.6, views.7].into_iter().flatten().map(Target::View);
    names.into_iter().zip(reads.map(Held::Read).chain(writes.map(Held::Write))).collect()
}
