package io.p2pcomm.internal.cli.launch;

import java.io.IOException;
import java.io.PrintStream;
import java.lang.ProcessBuilder.Redirect;
import java.nio.charset.Charset;
import java.nio.file.Path;
import java.util.UUID;

/**
 * A shell that kills the ranks, and all that they have started, if the launcher dies. It reads a pipe that only the
 * launcher can write to, so it needs nothing of the launcher or of a rank, which may be stopped.
 *
 * <p>A process whose parent has ended is nobody's descendant any more. It is found by the {@linkplain #mark mark}, a
 * variable that it has inherited from its rank. Ranks get no process groups of their own, so that Ctrl-Z and a
 * scheduler's signals to the launcher's group still reach them.
 */
final class Watchdog implements AutoCloseable {
    /** The search is repeated for a process that was just being started. */
    private static final String SCRIPT = """
            trap '' HUP INT QUIT TERM TSTP USR1
            mark=$1 ranks=' ' sockets=()
            trap 'for socket in "${sockets[@]}"; do [[ ! -S $socket ]] || rm -f -- "$socket"; done' EXIT
            while read -r event subject; do
              case $event in
                started) ranks+="$subject " ;;
                ended) ranks=${ranks/ $subject / } ;;
                made) sockets+=("$subject") ;;
                dismissed) exit ;;
              esac
            done
            kill_tree() {
              local list found children= child
              for list in /proc/"$1"/task/*/children; do
                found=
                read -r found <"$list"
                children+=" $found"
              done
              kill -KILL "$1"
              for child in $children; do kill_tree "$child"; done
            }
            for pid in $ranks; do kill_tree "$pid"; done
            for pause in 0.1 0.5 0; do
              for process in /proc/[0-9]*; do
                while IFS= read -r -d '' variable; do
                  [[ $variable != "$mark"=* ]] || kill_tree "${process#/proc/}"
                done <"$process/environ"
              done
              sleep "$pause"
            done
            """;

    private final String mark = "P2PCOMM_LAUNCH_" + UUID.randomUUID().toString().replace("-", "");
    private final PrintStream events;

    Watchdog() throws IOException {
        // With -p, bash reads no start-up file.
        ProcessBuilder shell = new ProcessBuilder("bash", "-p", "-c", SCRIPT, "p2pcomm-watchdog", mark)
                .redirectOutput(Redirect.DISCARD)
                .redirectError(Redirect.DISCARD);
        // Other processes' variables are read as bytes, in no encoding.
        shell.environment().put("LC_ALL", "C");
        events = new PrintStream(
                shell.start().getOutputStream(), true, Charset.forName(System.getProperty("native.encoding")));
    }

    /** The variable's name. It differs for each launch, so a launcher inside a rank keeps the outer one's. */
    String mark() {
        return mark;
    }

    /** A socket's file is removed when its rank connects, which a rank that is killed early never does. */
    void made(Path socket) {
        events.println("made " + socket);
    }

    void started(ProcessHandle rank) {
        events.println("started " + rank.pid());
    }

    /** The number may soon be another process's. */
    void ended(ProcessHandle rank) {
        events.println("ended " + rank.pid());
    }

    /** Lets the shell end without killing anything. */
    void dismiss() {
        events.println("dismissed");
    }

    /** Unless it was dismissed, the shell now does what it would after the launcher's death. */
    @Override
    public void close() {
        events.close();
    }
}
