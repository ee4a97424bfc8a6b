package io.p2pcomm.compatibility;

import java.io.File;
import java.io.IOException;
import java.lang.module.ModuleFinder;
import java.lang.module.ModuleReader;
import java.lang.module.ModuleReference;
import java.lang.reflect.Executable;
import java.lang.reflect.Field;
import java.lang.reflect.Method;
import java.lang.reflect.Modifier;
import java.lang.reflect.Type;
import java.lang.reflect.TypeVariable;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/** What programs can compile and link against: the public types of the packages that the modules export to all. */
final class LibraryTerms {
    private final Set<Term> terms = new HashSet<>();

    private LibraryTerms() {}

    static Set<Term> read() throws IOException, ReflectiveOperationException {
        Path[] jars = Arrays.stream(System.getProperty("java.class.path").split(File.pathSeparator, -1))
                .map(Path::of)
                .filter(jar -> jar.getFileName().toString().startsWith("comm-"))
                .toArray(Path[]::new);
        LibraryTerms library = new LibraryTerms();
        for (ModuleReference module : ModuleFinder.of(jars).findAll()) {
            for (var export : module.descriptor().exports()) {
                if (!export.isQualified()) {
                    library.addPackage(module, export.source());
                }
            }
        }
        return library.terms;
    }

    private void addPackage(ModuleReference module, String name) throws IOException, ReflectiveOperationException {
        terms.add(Term.offers(module.descriptor().name(), "package " + name));
        try (ModuleReader reader = module.open()) {
            List<String> files = reader.list()
                    .filter(file -> file.matches(name.replace('.', '/') + "/[\\w$]+\\.class"))
                    .toList();
            for (String file : files) {
                String binaryName = file.substring(0, file.lastIndexOf('.')).replace('/', '.');
                Class<?> type = Class.forName(binaryName, false, ClassLoader.getSystemClassLoader());
                if (isVisible(type)) {
                    addType(type);
                }
            }
        }
    }

    private void addType(Class<?> type) throws IllegalAccessException {
        String kind = type.isInterface() ? "interface" : type.isEnum() ? "enum" : type.isRecord() ? "record" : "class";
        offer(type, (kind + " " + typeParameters(type.getTypeParameters())).strip());
        addSupertypes(type, type);
        if (type.isRecord()) {
            offer(type, "components " + Arrays.toString(type.getRecordComponents()));
        }
        for (Field field : type.getFields()) {
            boolean isStatic = Modifier.isStatic(field.getModifiers());
            boolean constant = isStatic && (field.getType().isPrimitive() || field.getType() == String.class);
            offer(
                    type,
                    (isStatic ? "static " : "") + field.getGenericType().getTypeName() + " " + field.getName()
                            + (constant ? " = " + field.get(null) : ""));
        }
        if (!Modifier.isAbstract(type.getModifiers())) {
            Arrays.stream(type.getConstructors()).forEach(constructor -> offer(type, signature(constructor, "new")));
        }
        boolean extensible = !Modifier.isFinal(type.getModifiers())
                && !type.isSealed()
                && (type.isInterface() || type.getConstructors().length > 0);
        if (extensible) {
            offer(type, "subtyping");
        }
        for (Method method : type.getMethods()) {
            boolean abstractMethod = Modifier.isAbstract(method.getModifiers());
            if (abstractMethod || method.getDeclaringClass().getName().startsWith("io.p2pcomm.")) {
                addMethod(type, method, extensible);
            }
        }
    }

    private void addMethod(Class<?> type, Method method, boolean extensible) {
        int modifiers = method.getModifiers();
        String signature = signature(method, method.getGenericReturnType().getTypeName() + " " + method.getName());
        offer(type, (Modifier.isStatic(modifiers) ? "static " : "") + signature);
        if (extensible && Modifier.isAbstract(modifiers)) {
            terms.add(Term.demands(type.getName(), signature));
        }
        if (extensible && !Modifier.isStatic(modifiers) && !Modifier.isFinal(modifiers)) {
            offer(type, "overriding of " + signature);
        }
    }

    private void addSupertypes(Class<?> type, Class<?> ancestor) {
        Stream.concat(Stream.ofNullable(ancestor.getSuperclass()), Arrays.stream(ancestor.getInterfaces()))
                .filter(parent -> parent != Object.class)
                .forEach(parent -> {
                    if (isVisible(parent) && !parent.getName().contains(".internal.")) {
                        offer(type, "supertype " + parent.getName());
                    }
                    addSupertypes(type, parent);
                });
    }

    private void offer(Class<?> type, String detail) {
        terms.add(Term.offers(type.getName(), detail));
    }

    private static boolean isVisible(Class<?> type) {
        return Modifier.isPublic(type.getModifiers())
                && (type.getEnclosingClass() == null || isVisible(type.getEnclosingClass()));
    }

    private static String signature(Executable member, String name) {
        Type[] checked = Arrays.stream(member.getExceptionTypes())
                .filter(thrown -> !RuntimeException.class.isAssignableFrom(thrown))
                .toArray(Type[]::new);
        return (typeParameters(member.getTypeParameters()) + " " + name).strip()
                + "(" + names(member.getGenericParameterTypes()) + (member.isVarArgs() ? "..." : "") + ")"
                + (checked.length == 0 ? "" : " throws " + names(checked));
    }

    private static String typeParameters(TypeVariable<?>[] variables) {
        return variables.length == 0
                ? ""
                : Arrays.stream(variables)
                        .map(variable -> variable.getName() + " extends " + names(variable.getBounds()))
                        .collect(Collectors.joining(", ", "<", ">"));
    }

    private static String names(Type[] types) {
        return Arrays.stream(types).map(Type::getTypeName).collect(Collectors.joining(", "));
    }
}
