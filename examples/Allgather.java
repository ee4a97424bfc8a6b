import io.p2pcomm.CommBuffer;
import io.p2pcomm.DataType;
import io.p2pcomm.P2PComm;
import java.util.Arrays;

/**
 * Every rank gives two numbers and gets everyone's, on its GPU if it has one.
 *
 * <pre>scripts/p2pcomm launch -n 4 examples/Allgather.java</pre>
 */
public class Allgather {
    public static void main(String[] args) {
        try (P2PComm comm = P2PComm.fromEnvironment()) {
            float[] values = {comm.rank(), comm.rank() + 0.5f};
            float[] gathered = new float[values.length * comm.worldSize()];

            try (CommBuffer mine = comm.allocate(DataType.FLOAT32, values.length, comm.device());
                    CommBuffer all = comm.allocate(DataType.FLOAT32, gathered.length, comm.device())) {
                CommBuffer.of(values).copyTo(mine);
                comm.allgather(mine, all);
                all.copyTo(CommBuffer.of(gathered));
            }
            System.out.println("rank " + comm.rank() + " of " + comm.worldSize() + " on " + comm.device() + ": "
                    + Arrays.toString(gathered));
        }
    }
}
