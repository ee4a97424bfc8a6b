package io.p2pcomm.internal.bootstrap.rendezvous;

/** For threads whose end frees a port, which no interrupt may keep a caller from waiting for. */
final class Threads {
    private Threads() {}

    /** An interrupt is kept for later. */
    static void joinUninterruptibly(Thread thread) {
        boolean interrupted = false;
        while (thread.isAlive()) {
            try {
                thread.join();
            } catch (InterruptedException _) {
                interrupted = true;
            }
        }
        if (interrupted) {
            Thread.currentThread().interrupt();
        }
    }
}
