//! Shuffles, votes, matches and reductions.

use device_repr_ptx::integer::apply;

use super::doubt::{Cause, Doubt, Origin};
use super::register::Register;
use crate::code::step::{Exchange, Shuffle, Vote};
use crate::lanes::{Lanes, WARP};
use crate::race::Site;

/// The value and the predicate that `lanes` get.
pub fn shuffle(
    mode: Shuffle,
    lanes: Lanes,
    [from, offsets, bounds, members]: [&Register; 4],
    site: Site,
) -> [Register; 2] {
    let (mut value, mut predicate) = <(Register, Register)>::default();
    let (mut sources, mut read, mut named) = ([0; WARP], Lanes::NONE, lanes);
    let mask = |lane: usize| Lanes(members.values[lane] as u32);
    for lane in lanes {
        let source = source_lane(mode, lane, offsets.values[lane], bounds.values[lane]);
        sources[lane] = source.unwrap_or(lane) % WARP;
        (value.values[lane], predicate.values[lane]) =
            (from.values[sources[lane]], source.is_some().into());
        read |= Lanes::only(sources[lane]);
        named &= mask(lane);
    }
    if named.includes(lanes | read) && (read & from.doubtful | lanes & offsets.doubtful).is_empty()
    {
        return [value, predicate];
    }
    for (lane, source) in lanes.map(|lane| (lane, sources[lane])) {
        if mask(lane).has(lane) && (lanes & mask(lane)).has(source) {
            let choice =
                offsets.doubt(lane).and_then(|it| it.within(31)).map(|it| it.computed(u64::MAX));
            value.set_doubt(lane, choice.or(from.doubt(source)));
        } else {
            let (cause, address) = if mask(lane).has(lane) {
                (Cause::AbsentLane, source as u64)
            } else {
                (Cause::OutsideMask, lane as u64)
            };
            let origin = Origin { cause, address, element_bytes: 4, site, is_computed: false };
            // It is undefined. Devices mostly give zero, and sums that rely on that are common.
            value.set_lane(lane, 0, Some(Doubt { bits: u64::MAX, origin }));
        }
    }
    [value, predicate]
}

/// The same for any other exchange. `members` has each lane's mask.
pub fn exchange(
    kind: Exchange,
    lanes: Lanes,
    members: &[Lanes; WARP],
    input: &Register,
) -> [Register; 2] {
    let (mut value, mut predicate) = <(Register, Register)>::default();
    let mut rest = lanes;
    while let Some(first) = rest.lowest() {
        let (group, same) =
            (members[first] & lanes, rest.those(|lane| members[lane] == members[first]));
        rest &= !same;
        let doubt = group_doubt(kind, group, input);
        let of_group = group_result(kind, group, input);
        for lane in same {
            let (own, holds) = match kind {
                Exchange::MatchAny(ty) => {
                    let equal = group
                        .those(|other| ty.extend(input.values[other] ^ input.values[lane]) == 0);
                    (equal.0.into(), true)
                }
                Exchange::Elect => (of_group, of_group == lane as u64),
                _ => (of_group, of_group != 0),
            };
            value.set_lane(lane, own, doubt);
            predicate.set_lane(lane, holds.into(), doubt);
        }
    }
    [value, predicate]
}

/// `None` if the lane that it would read is outside its segment.
#[inline(always)]
fn source_lane(mode: Shuffle, lane: usize, offset: u64, bounds: u64) -> Option<usize> {
    let (offset, clamp, segment) =
        (offset as usize & 31, bounds as usize & 31, bounds as usize >> 8 & 31);
    let (start, limit) = (lane & segment, lane & segment | clamp & !segment);
    match mode {
        Shuffle::Up => lane.checked_sub(offset).filter(|&source| source >= limit),
        Shuffle::Down => Some(lane + offset).filter(|&source| source <= limit),
        Shuffle::Butterfly => Some(lane ^ offset).filter(|&source| source <= limit),
        Shuffle::Index => Some(start | offset & !segment).filter(|&source| source <= limit),
    }
}

fn group_result(kind: Exchange, group: Lanes, input: &Register) -> u64 {
    let (holding, mut values) = (input.holds_in(group), group.map(|lane| input.values[lane]));
    match kind {
        Exchange::Vote(Vote::All) => (holding == group).into(),
        Exchange::Vote(Vote::Any) => (!holding.is_empty()).into(),
        Exchange::Vote(Vote::Uniform) => (holding == group || holding.is_empty()).into(),
        Exchange::Vote(Vote::Ballot | Vote::Count) => holding.0.into(),
        Exchange::MatchAll(ty) => {
            let first = values.next().unwrap_or(0);
            if values.all(|value| ty.extend(value ^ first) == 0) { group.0.into() } else { 0 }
        }
        Exchange::Reduce(operation, ty) => {
            values.reduce(|a, b| apply(operation, ty, a, b, 0).unwrap_or(0)).unwrap_or(0)
        }
        Exchange::Elect => group.0.trailing_zeros().into(),
        Exchange::MatchAny(_) | Exchange::Shuffle(_) | Exchange::Synchronise => 0,
    }
}

fn group_doubt(kind: Exchange, group: Lanes, input: &Register) -> Option<Doubt> {
    let bits = match kind {
        Exchange::MatchAny(ty) | Exchange::MatchAll(ty) | Exchange::Reduce(_, ty) => {
            ty.extend(u64::MAX)
        }
        _ => 1,
    };
    let (_, doubt) = input.first_doubt(group, bits)?;
    let doubtful = group.those(|lane| input.first_doubt(Lanes::only(lane), bits).is_some());
    let (certain, holding) = (group & !doubtful, input.holds_in(group & !doubtful));
    Some(doubt.computed(match kind {
        Exchange::Vote(Vote::Ballot) => doubtful.0.into(),
        Exchange::Vote(Vote::Any) => holding.is_empty().into(),
        Exchange::Vote(Vote::All) => (holding == certain).into(),
        _ => u64::MAX,
    }))
}
