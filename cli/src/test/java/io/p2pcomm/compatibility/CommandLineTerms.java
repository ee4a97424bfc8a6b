package io.p2pcomm.compatibility;

import java.lang.reflect.Method;
import java.util.HashSet;
import java.util.List;
import java.util.Locale;
import java.util.Set;
import picocli.CommandLine;
import picocli.CommandLine.Model.ArgSpec;
import picocli.CommandLine.Model.OptionSpec;
import picocli.CommandLine.Model.PositionalParamSpec;

/** What users can type: commands, every spelling of each option, and the values that it takes. */
final class CommandLineTerms {
    private final Set<Term> terms = new HashSet<>();

    private CommandLineTerms() {}

    static Set<Term> read() throws ReflectiveOperationException {
        Method model = Class.forName("io.p2pcomm.internal.cli.Main").getDeclaredMethod("commandLine");
        model.setAccessible(true);
        CommandLineTerms commandLine = new CommandLineTerms();
        commandLine.addCommand("p2pcomm", (CommandLine) model.invoke(null));
        return commandLine.terms;
    }

    private void addCommand(String command, CommandLine parser) {
        if (parser.isStopAtPositional()) {
            terms.add(Term.offers(command, "arguments that look like options"));
        }
        for (OptionSpec option : parser.getCommandSpec().options()) {
            for (String name : option.names()) {
                addArgument(command, name, option);
            }
        }
        for (PositionalParamSpec parameter : parser.getCommandSpec().positionalParameters()) {
            addArgument(command, "argument " + parameter.index(), parameter);
        }
        parser.getSubcommands().forEach((name, subcommand) -> {
            terms.add(Term.offers(command, "command " + name));
            addCommand(name, subcommand);
        });
    }

    private void addArgument(String command, String name, ArgSpec argument) {
        terms.add(Term.offers(command, name + " with " + valueKind(argument)));
        if (argument.required()) {
            terms.add(Term.demands(command, argument instanceof OptionSpec option ? option.longestName() : name));
        }
        if (argument.isMultiValue()) {
            terms.add(Term.offers(command, name + " repeated"));
        }
        Iterable<String> choices = argument.completionCandidates();
        if (choices != null) {
            choices.forEach(choice -> terms.add(Term.offers(command, name + " " + choice.toLowerCase(Locale.ROOT))));
        }
    }

    private static String valueKind(ArgSpec argument) {
        if (argument.arity().max() == 0) {
            return "no value";
        }
        boolean number = argument.converters().length == 0
                && List.of(int.class, Integer.class, long.class, Long.class).contains(argument.type());
        return number ? "a number" : "a word";
    }
}
