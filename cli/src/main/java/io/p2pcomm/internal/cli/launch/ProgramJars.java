package io.p2pcomm.internal.cli.launch;

import java.io.IOException;
import java.net.URI;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Set;
import java.util.jar.Attributes;
import java.util.jar.JarEntry;
import java.util.jar.JarFile;
import java.util.jar.Manifest;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/**
 * What a program's class path has in common with the launcher's.
 *
 * @param differs whether it has a class that the launcher has too, with other bytes, so that the order of the two matters
 * @param covered the launcher's jars of which it has most classes, and so a version of its own
 * @param hasLogging whether it has a back end for SLF4J
 */
record ProgramJars(boolean differs, Set<String> covered, boolean hasLibrary, boolean hasNetty, boolean hasLogging) {
    private static final String LOGGING_PROVIDER = "META-INF/services/org.slf4j.spi.SLF4JServiceProvider";

    /** Reads only the jars' tables of contents. What cannot be read is passed over, as the JVM does. */
    static ProgramJars compare(List<String> programs, List<String> launchers) {
        if (programs.isEmpty()) {
            return new ProgramJars(false, Set.of(), false, false, false);
        }
        Map<String, Long> checksums = new HashMap<>();
        Map<String, List<String>> namesByJar = new HashMap<>();
        for (String jar : launchers) {
            List<JarEntry> entries = read(Path.of(jar), new ArrayDeque<>()).stream()
                    .filter(entry -> decidesBehaviour(entry.getName()))
                    .toList();
            entries.forEach(entry -> checksums.putIfAbsent(entry.getName(), entry.getCrc()));
            namesByJar.put(jar, entries.stream().map(JarEntry::getName).toList());
        }

        Set<String> common = new HashSet<>();
        boolean differs = false;
        Set<Path> seen = new HashSet<>();
        Deque<Path> places =
                programs.stream().flatMap(ProgramJars::expand).collect(Collectors.toCollection(ArrayDeque::new));
        for (Path place; (place = places.poll()) != null; ) {
            if (!seen.add(place.toAbsolutePath().normalize())) {
                continue;
            }
            if (Files.isDirectory(place)) {
                List<String> found = filesIn(place, checksums.keySet());
                common.addAll(found);
                differs |= !found.isEmpty();
                continue;
            }
            for (JarEntry entry : read(place, places)) {
                Long launchersOwn = checksums.get(entry.getName());
                if (launchersOwn != null) {
                    common.add(entry.getName());
                    differs |= launchersOwn != entry.getCrc();
                }
            }
        }
        namesByJar
                .values()
                .removeIf(names -> 2 * names.stream().filter(common::contains).count() <= names.size());
        return new ProgramJars(
                differs,
                namesByJar.keySet(),
                common.contains("io/p2pcomm/P2PComm.class"),
                common.stream().anyMatch(name -> name.startsWith("io/netty/")),
                common.contains(LOGGING_PROVIDER));
    }

    private static boolean decidesBehaviour(String name) {
        return name.equals(LOGGING_PROVIDER) || (name.endsWith(".class") && !name.endsWith("module-info.class"));
    }

    /** An entry that ends in a star stands for the jars of its folder. */
    private static Stream<Path> expand(String entry) {
        Path path = Path.of(entry);
        if (!path.endsWith("*")) {
            return Stream.of(path);
        }
        try (Stream<Path> files = Files.list(path.resolveSibling("."))) {
            return files.filter(file -> file.toString().toLowerCase(Locale.ROOT).endsWith(".jar")).toList().stream();
        } catch (IOException _) {
            return Stream.empty();
        }
    }

    /** Returns a jar's entries, and adds the places that its manifest puts on the class path. */
    private static List<JarEntry> read(Path jar, Deque<Path> further) {
        List<JarEntry> entries = new ArrayList<>();
        try (JarFile file = new JarFile(jar.toFile(), false)) {
            file.stream().forEach(entries::add);
            Manifest manifest = file.getManifest();
            String urls = manifest == null ? null : manifest.getMainAttributes().getValue(Attributes.Name.CLASS_PATH);
            for (String url : urls == null ? new String[0] : urls.strip().split("\\s+", -1)) {
                URI place = jar.toRealPath().toUri().resolve(url);
                if (!url.isEmpty() && "file".equals(place.getScheme())) {
                    further.add(Path.of(place));
                }
            }
        } catch (IOException | IllegalArgumentException _) {
            // It is no jar, or its manifest names something that is no place.
        }
        return entries;
    }

    /** The folder may be as large as a home, so only the packages of these names are looked for. */
    private static List<String> filesIn(Path folder, Set<String> names) {
        Map<String, Boolean> hasPackage = new HashMap<>();
        return names.stream()
                .filter(name -> hasPackage.computeIfAbsent(
                        name.substring(0, name.lastIndexOf('/') + 1), path -> Files.isDirectory(folder.resolve(path))))
                .filter(name -> Files.exists(folder.resolve(name)))
                .toList();
    }
}
