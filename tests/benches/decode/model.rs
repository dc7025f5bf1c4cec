//! A language model of GPT-2-small's sizes, with Llama's kind of layer and random weights.

use std::sync::Arc;

use cudarc::driver::{CudaSlice, CudaStream, LaunchConfig};
use half::f16;

use crate::launcher::{Contender, Launcher, launch};

pub const MAX_LENGTH: i32 = 1024;
const LAYERS: usize = 12;
const HEADS: i32 = 12;
const HEAD_SIZE: i32 = 64;
const WIDTH: i32 = HEADS * HEAD_SIZE;
const HIDDEN: i32 = 4 * WIDTH;
const VOCABULARY: i32 = 50257;
const WARP: i32 = 32;

struct Matrix {
    elements: CudaSlice<f16>,
    rows: i32,
    columns: i32,
}

struct Layer {
    attention_gain: Matrix,
    qkv: Matrix,
    attention_out: Matrix,
    feed_forward_gain: Matrix,
    gate_up: Matrix,
    down: Matrix,
}

pub struct Weights {
    embedding: Matrix,
    /// A cosine and a sine for each position, and each pair of a head's numbers.
    angles: CudaSlice<f32>,
    layers: [Layer; LAYERS],
    final_gain: Matrix,
    unembedding: Matrix,
}

impl Weights {
    pub fn random(stream: &Arc<CudaStream>) -> Self {
        let (mut launcher, mut seed) = (Launcher::new(Contender::Cudarc, stream), 0_u32);
        let mut matrix = |rows: i32, columns: i32| {
            let count = rows * columns;
            let mut elements = stream.alloc_zeros(count as usize).unwrap();
            // A gain is one row. A product with any other matrix keeps the size of its input.
            let scale = if rows == 1 { 2.0 } else { (3.0 / columns as f32).sqrt() };
            seed += 1;
            launch!(launcher, random_weights, threads(count), &mut elements, &count, &seed, &scale);
            Matrix { elements, rows, columns }
        };
        Self {
            embedding: matrix(VOCABULARY, WIDTH),
            angles: stream.clone_htod(&angles()).unwrap(),
            layers: std::array::from_fn(|_| Layer {
                attention_gain: matrix(1, WIDTH),
                qkv: matrix(3 * WIDTH, WIDTH),
                attention_out: matrix(WIDTH, WIDTH),
                feed_forward_gain: matrix(1, WIDTH),
                gate_up: matrix(2 * HIDDEN, WIDTH),
                down: matrix(WIDTH, HIDDEN),
            }),
            final_gain: matrix(1, WIDTH),
            unembedding: matrix(VOCABULARY, WIDTH),
        }
    }
}

fn angles() -> Vec<f32> {
    let mut table = Vec::new();
    for position in 0..MAX_LENGTH {
        for pair in 0..HEAD_SIZE / 2 {
            let angle = position as f32 / 10_000_f32.powf((2 * pair) as f32 / HEAD_SIZE as f32);
            table.extend([angle.cos(), angle.sin()]);
        }
    }
    table
}

struct Cache {
    keys: CudaSlice<f32>,
    values: CudaSlice<f32>,
}

/// One sequence that is being decoded.
pub struct Decoder<'a> {
    pub launcher: Launcher,
    /// The token that each step has chosen.
    pub tokens: Vec<i32>,
    weights: &'a Weights,
    caches: [Cache; LAYERS],
    x: CudaSlice<f32>,
    normed: CudaSlice<f32>,
    qkv: CudaSlice<f32>,
    scores: CudaSlice<f32>,
    attended: CudaSlice<f32>,
    change: CudaSlice<f32>,
    gate_up: CudaSlice<f32>,
    hidden: CudaSlice<f32>,
    logits: CudaSlice<f32>,
    token: CudaSlice<i32>,
}

impl<'a> Decoder<'a> {
    pub fn new(contender: Contender, weights: &'a Weights) -> Self {
        let stream = weights.angles.stream();
        let floats = |count: i32| stream.alloc_zeros(count as usize).unwrap();
        Self {
            launcher: Launcher::new(contender, stream),
            tokens: Vec::with_capacity(MAX_LENGTH as usize),
            weights,
            caches: std::array::from_fn(|_| Cache {
                keys: floats(MAX_LENGTH * WIDTH),
                values: floats(MAX_LENGTH * WIDTH),
            }),
            x: floats(WIDTH),
            normed: floats(WIDTH),
            qkv: floats(3 * WIDTH),
            scores: floats(HEADS * MAX_LENGTH),
            attended: floats(WIDTH),
            change: floats(WIDTH),
            gate_up: floats(2 * HIDDEN),
            hidden: floats(HIDDEN),
            logits: floats(VOCABULARY),
            token: stream.alloc_zeros(1).unwrap(),
        }
    }

    /// Queues all the kernels of the next step.
    pub fn queue_step(&mut self) {
        let position = self.tokens.len() as i32;
        // Greedy decoding with random weights soon repeats itself, which real text does not.
        let input = (self.tokens.last().unwrap_or(&0) + position) % VOCABULARY;
        let (launcher, table) = (&mut self.launcher, &self.weights.embedding.elements);
        launch!(launcher, embed, threads(WIDTH), &mut self.x, table, &input, &WIDTH);
        for layer in 0..LAYERS {
            self.attend(layer, position);
            self.feed_forward(layer);
        }
        let Self { launcher, weights, x, normed, logits, token, .. } = self;
        normalise(launcher, normed, x, &weights.final_gain);
        multiply(launcher, logits, &weights.unembedding, normed);
        launch!(launcher, argmax, blocks(1, (1024, 1)), &mut *token, &*logits, &VOCABULARY);
    }

    /// Waits for the step's token.
    pub fn finish_step(&mut self) {
        let mut token = [0];
        self.launcher.stream.memcpy_dtoh(&self.token, &mut token).unwrap();
        self.launcher.stream.synchronize().unwrap();
        self.tokens.push(token[0]);
    }

    fn attend(&mut self, layer: usize, position: i32) {
        let Self { launcher, weights, x, normed, qkv, scores, attended, change, .. } = self;
        let (Cache { keys, values }, layer) = (&mut self.caches[layer], &weights.layers[layer]);
        let length = position + 1;
        normalise(launcher, normed, x, &layer.attention_gain);
        multiply(launcher, qkv, &layer.qkv, normed);
        // The queries and the keys together are `WIDTH` pairs.
        let config = threads(WIDTH);
        launch!(launcher, rotate, config, &mut *qkv, &weights.angles, &position, &WIDTH);
        launch!(launcher, store_kv, config, &mut *keys, &mut *values, &*qkv, &position, &WIDTH);

        let mut config = threads(length * WARP);
        config.grid_dim.1 = HEADS as u32;
        launch!(launcher, attention_scores, config, &mut *scores, &*qkv, &*keys, &length, &WIDTH);
        launch!(launcher, softmax, blocks(HEADS, (256, 1)), &mut *scores, &length);
        let config = blocks(HEADS, (16, 64));
        launch!(
            launcher,
            weigh_values,
            config,
            &mut *attended,
            &*scores,
            &*values,
            &length,
            &WIDTH
        );

        multiply(launcher, change, &layer.attention_out, attended);
        launch!(launcher, add_residual, threads(WIDTH), &mut *x, &*change, &WIDTH);
    }

    fn feed_forward(&mut self, layer: usize) {
        let Self { launcher, weights, x, normed, gate_up, hidden, change, .. } = self;
        let layer = &weights.layers[layer];
        normalise(launcher, normed, x, &layer.feed_forward_gain);
        multiply(launcher, gate_up, &layer.gate_up, normed);
        launch!(launcher, swiglu, threads(HIDDEN), &mut *hidden, &*gate_up, &HIDDEN);
        multiply(launcher, change, &layer.down, hidden);
        launch!(launcher, add_residual, threads(WIDTH), &mut *x, &*change, &WIDTH);
    }
}

fn normalise(launcher: &mut Launcher, out: &mut CudaSlice<f32>, x: &CudaSlice<f32>, gain: &Matrix) {
    launch!(launcher, rms_norm, blocks(1, (256, 1)), &mut *out, x, &gain.elements, &gain.columns);
}

fn multiply(launcher: &mut Launcher, out: &mut CudaSlice<f32>, by: &Matrix, x: &CudaSlice<f32>) {
    let Matrix { elements, rows, columns } = by;
    launch!(launcher, mat_vec, threads(rows * WARP), &mut *out, elements, x, rows, columns);
}

/// At least `count` threads, in blocks of 256.
fn threads(count: i32) -> LaunchConfig {
    blocks((count + 255) / 256, (256, 1))
}

fn blocks(count: i32, (x, y): (u32, u32)) -> LaunchConfig {
    LaunchConfig { grid_dim: (count as u32, 1, 1), block_dim: (x, y, 1), shared_mem_bytes: 0 }
}
