//! How the lanes that a mask names meet, perhaps from different instructions, and trade their values.

use super::Result;
use super::exchange::{exchange, shuffle};
use super::register::Register;
use super::runner::Runner;
use super::warp::{Frame, State};
use crate::code::step::{Action, Collective, CollectiveKind, Exchange, Source};
use crate::lanes::Lanes;

/// The lanes of one strand that take part.
struct Party<'a> {
    lanes: Lanes,
    frame: Frame,
    collective: &'a Collective,
}

impl Collective {
    fn meets(&self, other: &Self) -> bool {
        match (&self.kind, &other.kind) {
            (CollectiveKind::Exchange(own), CollectiveKind::Exchange(other)) => own == other,
            _ => std::ptr::eq(self, other),
        }
    }
}

impl<'a> Runner<'_, 'a> {
    /// Runs `collective` if `lanes` have no one to wait for, which is usual. Returns whether it did.
    pub fn meet_at_once(&mut self, collective: &'a Collective, lanes: Lanes) -> Result<bool> {
        let (members, mut named) = (self.get(collective.members), 0);
        lanes.each(|lane| named |= members.values[lane] as u32);
        if !lanes.includes(Lanes(named) & self.warp.alive) {
            return Ok(false);
        }
        self.require(collective.members, lanes, u32::MAX.into(), "a mask of lanes")?;
        if let (CollectiveKind::Exchange(Exchange::Shuffle(mode)), &[from, offsets, bounds]) =
            (&collective.kind, &collective.inputs[..])
        {
            let inputs = [from, offsets, bounds, collective.members].map(|input| self.get(input));
            let results = shuffle(*mode, lanes, inputs, self.strand.frame.site());
            for (&to, result) in collective.results.iter().zip(&results) {
                self.slot(to).copy_from(lanes, result);
            }
            self.share(lanes);
            return Ok(true);
        }
        self.meet(&[Party { lanes, frame: self.strand.frame, collective }]).map(|()| true)
    }

    /// Runs each collective step at which no lane is missing any more. Returns whether there was one.
    pub fn end_collectives(&mut self) -> Result<bool> {
        let mut has_run = false;
        while let Some(parties) = self.complete_meeting() {
            let lanes = parties.iter().fold(Lanes::NONE, |all, party| all | party.lanes);
            if let Some(first) =
                self.warp.strands.iter().find(|it| it.lanes.includes(parties[0].lanes))
            {
                self.strand = first.clone();
            }
            self.meet(&parties)?;
            for position in 0..self.warp.strands.len() {
                let strand = &mut self.warp.strands[position];
                let mut done = strand.split(strand.lanes & lanes);
                (done.state, done.frame.at) = (State::Ready, done.frame.at + 1);
                self.warp.strands.push(done);
            }
            self.warp.strands.retain(|strand| !strand.lanes.is_empty());
            has_run = true;
        }
        Ok(has_run)
    }

    fn complete_meeting(&self) -> Option<Vec<Party<'a>>> {
        let waiting = || {
            self.warp.strands.iter().filter_map(|strand| match self.action_of(&strand.frame) {
                Action::Collective(collective) if strand.state == State::AwaitsLanes => {
                    Some(Party { lanes: strand.lanes, frame: strand.frame, collective })
                }
                _ => None,
            })
        };
        let mask = |party: &Party, lane: usize| {
            Lanes(self.get_in(&party.frame, party.collective.members).values[lane] as u32)
        };
        for party in waiting() {
            let mut untried = party.lanes;
            while let Some(lane) = untried.next() {
                let members = mask(&party, lane);
                let alike = waiting().filter(|other| other.collective.meets(party.collective));
                let parties: Vec<_> = alike
                    .map(|other| Party {
                        lanes: other.lanes.those(|lane| mask(&other, lane) == members),
                        ..other
                    })
                    .filter(|other| !other.lanes.is_empty())
                    .collect();
                let present = parties.iter().fold(Lanes::NONE, |all, party| all | party.lanes);
                if present.includes(members & self.warp.alive) {
                    return Some(parties);
                }
                untried &= !present;
            }
        }
        None
    }

    fn meet(&mut self, parties: &[Party<'a>]) -> Result {
        let (collective, lanes) =
            (parties[0].collective, parties.iter().fold(Lanes::NONE, |all, it| all | it.lanes));
        let gather = |source: &dyn Fn(&Collective) -> Source| {
            let mut all = Register::default();
            for party in parties {
                all.copy_from(party.lanes, self.get_in(&party.frame, source(party.collective)));
            }
            all
        };
        let inputs: Vec<_> =
            (0..collective.inputs.len()).map(|at| gather(&|own| own.inputs[at])).collect();
        let masks = gather(&|own| own.members);
        let members = masks.values.map(|mask| Lanes(mask as u32));
        let results = match &collective.kind {
            CollectiveKind::Exchange(Exchange::Synchronise) => {
                let mut rest = lanes;
                while let Some(lane) = rest.lowest() {
                    let group = members[lane] & lanes | Lanes::only(lane);
                    self.synchronise(group);
                    rest &= !group;
                }
                Vec::new()
            }
            CollectiveKind::Exchange(Exchange::Shuffle(mode)) => shuffle(
                *mode,
                lanes,
                [&inputs[0], &inputs[1], &inputs[2], &masks],
                self.strand.frame.site(),
            )
            .into(),
            CollectiveKind::Exchange(kind) => {
                exchange(*kind, lanes, &members, inputs.first().unwrap_or(&Register::default()))
                    .into()
            }
            CollectiveKind::Product(product) => self.multiply(product, &inputs),
            CollectiveKind::Transfer { transfer, space, offset } => {
                self.transfer(transfer, *space, *offset, lanes, &inputs, collective.results.len())?
            }
        };
        if !results.is_empty() {
            self.share(lanes);
        }
        for party in parties {
            for (&to, result) in party.collective.results.iter().zip(&results) {
                self.warp.registers[party.frame.registers + to.index()]
                    .copy_from(party.lanes, result);
            }
        }
        Ok(())
    }

    fn share(&mut self, lanes: Lanes) {
        let (warp, lanes) = (self.warp.index, self.with_departed(lanes));
        self.order().share(warp, lanes);
    }

    /// Orders the accesses of `lanes` among themselves.
    pub fn synchronise(&mut self, lanes: Lanes) {
        let warp = self.warp.index;
        if lanes.includes(self.warp.alive) {
            self.order().join_warp(warp);
        } else {
            let told = self.order().tell(warp, lanes);
            self.order().learn(warp, lanes, &told);
        }
    }
}
