import io.netty.channel.epoll.Epoll;
import io.p2pcomm.CommOptions;
import io.p2pcomm.LocalJob;
import io.p2pcomm.ReduceOp;
import io.p2pcomm.internal.api.Internals;

/** An application with a Netty of its own. It fails unless both that and the library's can use epoll. */
public class BesideNetty {
    public static void main(String[] args) {
        CommOptions options = CommOptions.builder().transport(CommOptions.Transport.TCP).build();
        LocalJob.run(2, LocalJob.Network.LOOPBACK, options, comm -> {
            if (comm.allreduce(1L, ReduceOp.SUM) != 2 || !Internals.paths(comm).epoll()) {
                throw new IllegalStateException("a wrong sum, or no epoll");
            }
        });
        Epoll.ensureAvailability();
    }
}
