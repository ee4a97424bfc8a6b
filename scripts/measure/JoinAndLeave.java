import io.p2pcomm.P2PComm;

/** The least that a rank can do, for timing start-up. */
public class JoinAndLeave {
    public static void main(String[] args) {
        P2PComm.fromEnvironment().close();
    }
}
