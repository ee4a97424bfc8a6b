import static java.nio.charset.StandardCharsets.UTF_8;

import com.sun.net.httpserver.HttpExchange;
import com.sun.net.httpserver.HttpServer;
import io.p2pcomm.CommException;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.util.Arrays;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.IntStream;

/**
 * Rank 0's HTTP server. {@code POST /generate?tokens=N} continues the body, each byte of which is a token. {@code GET /ready}
 * is the readiness probe. Both answer 503 while a shard is missing.
 */
final class Frontend implements AutoCloseable {
    private static final Pattern QUERY = Pattern.compile("tokens=([0-9]{1,4})");

    interface Generator {
        int[] generate(int[] prompt, int count);
    }

    private final HttpServer http;
    private final ExecutorService handlers = Executors.newCachedThreadPool();
    private Generator generator;
    private volatile CompletableFuture<CommException> failure;

    /** Serves with a generator until its communicator's {@code failure} comes. */
    Frontend(int port, Generator generator, CompletableFuture<CommException> failure) throws IOException {
        this.generator = generator;
        this.failure = failure;
        http = HttpServer.create(new InetSocketAddress(InetAddress.getLoopbackAddress(), port), 0);
        http.setExecutor(handlers);
        http.createContext("/ready", this::onProbe);
        http.createContext("/generate", this::onRequest);
        http.start();
    }

    int port() {
        return http.getAddress().getPort();
    }

    /** Serves again, on another communicator. */
    synchronized void resume(Generator next, CompletableFuture<CommException> nextFailure) {
        generator = next;
        failure = nextFailure;
    }

    /** Waits for the communicator to fail, and for the request that was using it to end. */
    CommException awaitFailure() {
        CommException cause = failure.join();
        synchronized (this) {
            return cause;
        }
    }

    private void onProbe(HttpExchange exchange) throws IOException {
        CommException cause = failure.getNow(null);
        reply(exchange, cause == null ? 200 : 503, cause == null ? "ready" : cause.getMessage());
    }

    private void onRequest(HttpExchange exchange) throws IOException {
        Matcher query = QUERY.matcher(String.valueOf(exchange.getRequestURI().getQuery()));
        int count = query.matches() ? Integer.parseInt(query.group(1)) : 0;
        byte[] text = exchange.getRequestBody().readNBytes(Transformer.CONTEXT);
        // A request is checked before the workers hear of it, so that a bad one cannot put the ranks out of step.
        if (count == 0 || text.length == 0 || text.length + count > Transformer.CONTEXT) {
            reply(
                    exchange,
                    400,
                    "post a prompt to /generate?tokens=N, with at most " + Transformer.CONTEXT + " tokens in all");
            return;
        }
        int[] prompt = IntStream.range(0, text.length).map(i -> text[i] & 0xff).toArray();
        try {
            reply(exchange, 200, Arrays.toString(generate(prompt, count)));
        } catch (CommException e) {
            reply(exchange, 503, e.getMessage());
        }
    }

    /** Requests take turns, because all ranks have to make their collectives in one order. */
    private synchronized int[] generate(int[] prompt, int count) {
        if (failure.isDone()) {
            throw failure.join();
        }
        return generator.generate(prompt, count);
    }

    private static void reply(HttpExchange exchange, int status, String text) throws IOException {
        try (exchange) {
            byte[] body = (text + "\n").getBytes(UTF_8);
            exchange.getResponseHeaders().set("Content-Type", "text/plain; charset=utf-8");
            exchange.sendResponseHeaders(status, body.length);
            exchange.getResponseBody().write(body);
        }
    }

    @Override
    public void close() {
        http.stop(0);
        handlers.shutdown();
    }
}
