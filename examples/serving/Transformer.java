import io.p2pcomm.CommBuffer;
import io.p2pcomm.P2PComm;
import io.p2pcomm.ReduceOp;
import java.util.Arrays;
import java.util.SplittableRandom;

/**
 * One shard of a small decoder-only transformer, split as in Megatron-LM. The first matrix of each attention and MLP block
 * is split by columns and the second by rows, so a block needs one allreduce and nothing in between. The output matrix is
 * split by columns, and an allgather joins the logits.
 *
 * <p>The weights are drawn from fixed seeds where a real server would read its part of a checkpoint, so the tokens mean nothing.
 */
final class Transformer {
    /** The model has one slice for each attention head, and a shard holds an equal number of them. */
    static final int SLICES = 8;

    static final int CONTEXT = 256;

    private static final int LAYERS = 4;
    private static final int WIDTH = 512;
    private static final int VOCABULARY = 4096;
    private static final int HEAD_WIDTH = WIDTH / SLICES;
    private static final int HIDDEN_WIDTH = 4 * WIDTH / SLICES;
    private static final int SLICE_VOCABULARY = VOCABULARY / SLICES;

    /** Partial results are rounded to multiples of one over this. See {@link #addRounded}. */
    private static final float GRID = 4096;

    private final float[][] tokenEmbeddings = draw(VOCABULARY, WIDTH, 1, -1);
    private final float[][] positionEmbeddings = draw(CONTEXT, WIDTH, 1, -2);
    private final Slice[][] layers;
    private final float[][][] outputColumns;

    Transformer(int shard, int shards) {
        int slices = SLICES / shards;
        int first = shard * slices;
        layers = new Slice[LAYERS][slices];
        for (int layer = 0; layer < LAYERS; layer++) {
            for (int slice = 0; slice < slices; slice++) {
                layers[layer][slice] = new Slice(layer * SLICES + first + slice);
            }
        }
        outputColumns = new float[slices][][];
        Arrays.setAll(outputColumns, slice -> draw(WIDTH, SLICE_VOCABULARY, WIDTH, -3 - first - slice));
    }

    /**
     * Continues a prompt greedily. All ranks call this with the same arguments, and rank {@code r} holds shard {@code r}.
     * They get the same logits, so each picks the next token by itself.
     */
    int[] generate(P2PComm comm, int[] prompt, int count) {
        int[] tokens = Arrays.copyOf(prompt, prompt.length + count);
        for (int position = 0; position < tokens.length - 1; position++) {
            float[] state = forward(comm, tokens[position], position);
            if (position + 1 >= prompt.length) {
                tokens[position + 1] = argmax(logits(comm, state));
            }
        }
        return Arrays.copyOfRange(tokens, prompt.length, tokens.length);
    }

    private float[] forward(P2PComm comm, int token, int position) {
        float[] state = tokenEmbeddings[token].clone();
        addScaled(state, positionEmbeddings[position], 1);
        for (Slice[] layer : layers) {
            addBlock(comm, state, layer, (slice, input) -> slice.attend(input, position));
            addBlock(comm, state, layer, Slice::feedForward);
        }
        return state;
    }

    private interface Block {
        float[] partialResult(Slice slice, float[] input);
    }

    /** A block's result is the sum over all slices: first over this rank's, and then over the ranks. */
    private static void addBlock(P2PComm comm, float[] state, Slice[] slices, Block block) {
        float[] input = normalised(state);
        float[] sum = new float[WIDTH];
        for (Slice slice : slices) {
            addRounded(sum, block.partialResult(slice, input));
        }
        CommBuffer buffer = CommBuffer.of(sum);
        comm.allreduce(buffer, buffer, ReduceOp.SUM);
        addScaled(state, sum, 1);
    }

    private float[] logits(P2PComm comm, float[] state) {
        float[] input = normalised(state);
        float[] own = new float[outputColumns.length * SLICE_VOCABULARY];
        for (int slice = 0; slice < outputColumns.length; slice++) {
            System.arraycopy(times(input, outputColumns[slice]), 0, own, slice * SLICE_VOCABULARY, SLICE_VOCABULARY);
        }
        float[] all = new float[VOCABULARY];
        comm.allgather(CommBuffer.of(own), CommBuffer.of(all));
        return all;
    }

    /** One head of a layer, with its cache of keys and values, and the same share of the layer's MLP. */
    private static final class Slice {
        private final float[][] queryKeyValueColumns;
        private final float[][] projectionRows;
        private final float[][] upColumns;
        private final float[][] downRows;
        private final float[][] keys = new float[CONTEXT][];
        private final float[][] values = new float[CONTEXT][];

        Slice(int number) {
            queryKeyValueColumns = draw(WIDTH, 3 * HEAD_WIDTH, WIDTH, 4 * number);
            projectionRows = draw(HEAD_WIDTH, WIDTH, WIDTH, 4 * number + 1);
            upColumns = draw(WIDTH, HIDDEN_WIDTH, WIDTH, 4 * number + 2);
            downRows = draw(HIDDEN_WIDTH, WIDTH, 4 * WIDTH, 4 * number + 3);
        }

        float[] attend(float[] input, int position) {
            float[] queryKeyValue = times(input, queryKeyValueColumns);
            keys[position] = Arrays.copyOfRange(queryKeyValue, HEAD_WIDTH, 2 * HEAD_WIDTH);
            values[position] = Arrays.copyOfRange(queryKeyValue, 2 * HEAD_WIDTH, 3 * HEAD_WIDTH);
            float[] scores = new float[position + 1];
            for (int earlier = 0; earlier <= position; earlier++) {
                scores[earlier] = dot(keys[earlier], queryKeyValue) / (float) Math.sqrt(HEAD_WIDTH);
            }
            return times(times(softmax(scores), values), projectionRows);
        }

        float[] feedForward(float[] input) {
            float[] hidden = times(input, upColumns);
            for (int i = 0; i < hidden.length; i++) {
                hidden[i] = Math.max(0, hidden[i]);
            }
            return times(hidden, downRows);
        }
    }

    /**
     * A sum of floats depends on its order, and so on the number of ranks, which could tip a close choice of token. Multiples
     * of 2^-12 add up exactly while they stay under 2^12, so every number of ranks gets the same bits.
     */
    private static void addRounded(float[] sum, float[] part) {
        for (int i = 0; i < sum.length; i++) {
            sum[i] += (float) Math.rint(part[i] * GRID) / GRID;
        }
    }

    /** Multiplies a row vector by as many of a matrix's rows as it is long. */
    private static float[] times(float[] vector, float[][] matrix) {
        float[] result = new float[matrix[0].length];
        for (int row = 0; row < vector.length; row++) {
            addScaled(result, matrix[row], vector[row]);
        }
        return result;
    }

    private static void addScaled(float[] sum, float[] vector, float factor) {
        for (int i = 0; i < sum.length; i++) {
            sum[i] += factor * vector[i];
        }
    }

    /** The second vector may be the longer. */
    private static float dot(float[] a, float[] b) {
        float sum = 0;
        for (int i = 0; i < a.length; i++) {
            sum += a[i] * b[i];
        }
        return sum;
    }

    private static float[] normalised(float[] vector) {
        return scaled(vector, 1 / (float) Math.sqrt(dot(vector, vector) / vector.length));
    }

    private static float[] softmax(float[] scores) {
        float largest = scores[argmax(scores)];
        float[] weights = new float[scores.length];
        float total = 0;
        for (int i = 0; i < scores.length; i++) {
            weights[i] = (float) StrictMath.exp(scores[i] - largest);
            total += weights[i];
        }
        return scaled(weights, 1 / total);
    }

    private static float[] scaled(float[] vector, float factor) {
        float[] result = new float[vector.length];
        addScaled(result, vector, factor);
        return result;
    }

    private static int argmax(float[] values) {
        int best = 0;
        for (int i = 1; i < values.length; i++) {
            best = values[i] > values[best] ? i : best;
        }
        return best;
    }

    /** Draws weights whose variance is one over {@code fanIn}. */
    private static float[][] draw(int rows, int columns, int fanIn, int seed) {
        SplittableRandom random = new SplittableRandom(seed);
        float bound = (float) Math.sqrt(3.0 / fanIn);
        float[][] matrix = new float[rows][columns];
        for (float[] row : matrix) {
            for (int i = 0; i < columns; i++) {
                row[i] = (2 * random.nextFloat() - 1) * bound;
            }
        }
        return matrix;
    }
}
