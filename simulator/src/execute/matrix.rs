//! A warp's products of matrices, and its loads and stores of them.

use device_repr_ptx::Space;

use super::Result;
use super::doubt::Doubt;
use super::locate::{Request, generic};
use super::register::Register;
use super::runner::Runner;
use super::store::Stored;
use crate::lanes::{Lanes, Row};
use crate::matrix::{Product, Transfer};
use crate::race::{How, Mark};

/// What a product counts as, so that an endless loop of them ends about as soon as any other.
const STEPS_OF_PRODUCT: u64 = 100;

impl Runner<'_, '_> {
    pub fn multiply(&mut self, product: &Product, inputs: &[Register]) -> Vec<Register> {
        self.grid.steps += STEPS_OF_PRODUCT;
        let values: Vec<_> = inputs.iter().map(|input| input.values).collect();
        let mut results: Vec<_> = product.run(&values).into_iter().map(Register::from).collect();
        if let Some((_, doubt)) =
            inputs.iter().find_map(|input| input.first_doubt(Lanes::ALL, u64::MAX))
        {
            let bits = |input: &Register| {
                std::array::from_fn(|lane| input.doubt(lane).map_or(0, |it| it.bits))
            };
            // No optimiser moves a product to where the source has none.
            let doubt = doubt.read_at(self.strand.frame.site()).accumulated();
            let spread = product.spread(&inputs.iter().map(bits).collect::<Vec<Row>>());
            for (result, bits) in results.iter_mut().zip(spread) {
                Lanes::ALL
                    .for_each(|lane| result.set_doubt(lane, Some(doubt.computed(bits[lane]))));
            }
        }
        results
    }

    /// The `inputs` are the address, the stride, and for a store the registers. A load has `results`.
    pub fn transfer(
        &mut self,
        transfer: &Transfer,
        space: Space,
        offset: i64,
        lanes: Lanes,
        inputs: &[Register],
        results: usize,
    ) -> Result<Vec<Register>> {
        let [base, stride, stored_registers @ ..] = inputs else { return Ok(Vec::new()) };
        let (starts, size) = (generic(base, offset, space), transfer.piece_bytes);
        let how = if results == 0 { How::Store } else { How::Read };
        let (request, mark) =
            (Request::of(space, how, size, 1), Mark::new(self.strand.frame.site(), how, None));
        let (mut loaded, mut stored) = (vec![Register::default(); results], Stored::default());

        // Which lane makes which access is not defined, so it is the whole warp that makes them all.
        self.synchronise(lanes);
        for piece in &transfer.pieces {
            let givers = piece
                .places
                .iter()
                .fold(Lanes::NONE, |all, it| all | Lanes::only(it.addressing_lane.into()));
            if let Some((lane, doubt)) = base.first_doubt(givers, u32::MAX.into()) {
                self.use_of_unwritten(lane, doubt.origin, "decides an address")?;
            }
            let mut addresses = Row::default();
            for (address, place) in addresses.iter_mut().zip(&piece.places) {
                let lane = usize::from(place.addressing_lane);
                let line_bytes =
                    (stride.values[lane] as i64).wrapping_mul(transfer.element_bits as i64) / 8;
                let line =
                    starts[lane].wrapping_add_signed(line_bytes.wrapping_mul(place.line.into()));
                if line & (transfer.align - 1) != 0 && lanes.has(lane) {
                    let request = Request { align: transfer.align as usize, ..request };
                    return Err(self.misaligned(lane, line, &request));
                }
                *address = line.wrapping_add(place.offset.into());
            }
            let mut rest = lanes;
            while let Some(target) = self.locate(&addresses, &mut rest, &request)? {
                if target.bytes == 0 {
                    continue;
                }
                if let Some(to) = loaded.get_mut(piece.register) {
                    self.note_read(&target, 0..size, None, None)?;
                    for lane in target.lanes {
                        let (value, doubt) = self.element(&target, lane, addresses[lane], 0, size);
                        let earlier = to.doubt(lane).map_or(0, |earlier| earlier.bits);
                        let doubt =
                            doubt.map(|it| Doubt { bits: it.bits << piece.shift | earlier, ..it });
                        to.set_lane(
                            lane,
                            to.values[lane] | value << piece.shift,
                            doubt.or(to.doubt(lane)),
                        );
                    }
                    continue;
                }
                let from = &stored_registers[piece.register];
                for lane in target.lanes {
                    let doubt =
                        from.doubt(lane).map(|it| Doubt { bits: it.bits >> piece.shift, ..it });
                    stored.clear();
                    stored.push(size, from.values[lane] >> piece.shift, doubt);
                    self.put(target.region, target.offsets[lane], lane, &stored, mark, None)?;
                }
            }
        }
        self.synchronise(lanes);
        Ok(loaded)
    }
}
