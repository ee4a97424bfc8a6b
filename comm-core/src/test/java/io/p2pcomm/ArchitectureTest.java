package io.p2pcomm;

import static com.tngtech.archunit.lang.syntax.ArchRuleDefinition.fields;
import static com.tngtech.archunit.lang.syntax.ArchRuleDefinition.noClasses;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertTrue;

import com.tngtech.archunit.core.domain.JavaClass;
import com.tngtech.archunit.core.domain.JavaClasses;
import com.tngtech.archunit.core.domain.JavaModifier;
import com.tngtech.archunit.core.importer.ClassFileImporter;
import com.tngtech.archunit.core.importer.ImportOption;
import com.tngtech.archunit.library.GeneralCodingRules;
import com.tngtech.archunit.library.dependencies.SlicesRuleDefinition;
import io.p2pcomm.internal.transport.Link;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.junit.jupiter.api.Test;

class ArchitectureTest {
    private static final List<String> LAYERS_FROM_THE_TOP = List.of(
            "wiring",
            "bootstrap",
            "engine",
            "status",
            "trace",
            "collective",
            "schedule",
            "message",
            "transport",
            "device",
            "reduce",
            "memory",
            "os");

    private static final JavaClasses LIBRARY = new ClassFileImporter()
            .withImportOption(ImportOption.Predefined.DO_NOT_INCLUDE_TESTS)
            .importPackages("io.p2pcomm");

    @Test
    void importsPointDown() {
        List<String> above = new ArrayList<>(List.of("io.p2pcomm.internal.api"));
        for (String layer : LAYERS_FROM_THE_TOP) {
            String packages = "io.p2pcomm.internal." + layer + "..";
            noClasses()
                    .that()
                    .resideInAPackage(packages)
                    .should()
                    .dependOnClassesThat()
                    .resideInAnyPackage(above.toArray(new String[0]))
                    .check(LIBRARY);
            above.add(packages);
        }
    }

    @Test
    void onlyTheTcpPackageKnowsNetty() {
        noClasses()
                .that()
                .resideOutsideOfPackage("..transport.tcp")
                .should()
                .dependOnClassesThat()
                .resideInAPackage("io.netty..")
                .check(LIBRARY);
    }

    @Test
    void theLibraryNeitherPrintsNorExitsNorKeepsStaticState() {
        GeneralCodingRules.NO_CLASSES_SHOULD_ACCESS_STANDARD_STREAMS.check(LIBRARY);
        noClasses().should().callMethod(System.class, "exit", int.class).check(LIBRARY);
        fields().that()
                .areStatic()
                .and()
                .doNotHaveModifier(JavaModifier.SYNTHETIC)
                .should()
                .beFinal()
                .check(LIBRARY);
    }

    @Test
    void noPackagesFormACycle() {
        SlicesRuleDefinition.slices()
                .matching("io.p2pcomm.internal.(**)")
                .should()
                .beFreeOfCycles()
                .check(LIBRARY);
    }

    /** A nested class counts as part of the class around it. */
    @Test
    void noMoreThanSixClassesAllDependOnEachOther() {
        Map<String, Set<String>> uses = new HashMap<>();
        for (JavaClass user : LIBRARY) {
            user.getDirectDependenciesFromSelf().stream()
                    .map(dependency -> outermost(dependency.getTargetClass().getBaseComponentType()))
                    .filter(name -> name.startsWith("io.p2pcomm.internal."))
                    .forEach(uses.computeIfAbsent(outermost(user), _ -> new HashSet<>())::add);
        }
        Map<String, Set<String>> reach = new HashMap<>();
        uses.keySet().forEach(name -> reach.put(name, reachable(name, uses)));
        reach.forEach((name, reached) -> {
            List<String> knot = reached.stream()
                    .filter(other -> reach.get(other).contains(name))
                    .sorted()
                    .toList();
            assertTrue(knot.size() <= 6, knot.toString());
        });
    }

    private static String outermost(JavaClass type) {
        return type.getName().replaceAll("\\$.*", "");
    }

    private static Set<String> reachable(String start, Map<String, Set<String>> uses) {
        Set<String> seen = new HashSet<>(Set.of(start));
        for (Deque<String> todo = new ArrayDeque<>(seen); !todo.isEmpty(); ) {
            uses.get(todo.pop()).stream().filter(seen::add).forEach(todo::push);
        }
        return seen;
    }

    @Test
    void noSimpleNameIsUsedTwice() {
        Map<String, String> byName = new HashMap<>();
        for (JavaClass type : LIBRARY) {
            if (!type.isAnonymousClass()
                    && !type.getModifiers().contains(JavaModifier.SYNTHETIC)
                    && !type.getSimpleName().matches("package-info|module-info|")) {
                assertNull(byName.put(type.getSimpleName(), type.getName()), type.getName());
            }
        }
    }

    @Test
    void nobodyAboveWiringKnowsAKindOfLink() {
        noClasses()
                .that()
                .resideInAnyPackage("..internal.engine..", "..internal.message..")
                .should()
                .dependOnClassesThat(JavaClass.Predicates.implement(Link.class))
                .check(LIBRARY);
    }

    @Test
    void oneClassTouchesNettysInternals() {
        noClasses()
                .that()
                .doNotHaveSimpleName("NettyInternals")
                .should()
                .dependOnClassesThat()
                .haveNameMatching("io.netty.*(internal\\..*|Unsafe|ChannelOutboundBuffer|unix.Errors.*)")
                .check(LIBRARY);
    }
}
