#!/usr/bin/perl
# The soak's job: soak.pl SHARED_FOLDER ID [NAME=VALUE...]
#   grow=MB      holds that much memory
#   heap=MB      fails in a smaller slot, as a JVM does that takes its heap from the slot
#   flaky=N      fails the first N times that it gets to its end
#   steps=N      takes a checkpoint after each step but the last, and only the last needs `grow` and `heap`
#   exit=CODE    ends with that code; signal=NUMBER, by that signal
# It adds a row to its input before anything else, so work that is done twice shows. Nothing that it writes there or
# prints depends on its slot.
use strict;
use warnings;

my ($shared, $id, @settings) = @ARGV;
my %job = (grow => 0, heap => 0, flaky => 0, steps => 1, exit => 0, map { split /=/ } @settings);

sub lines_of { open my $file, '<', shift or return (); return <$file> }
sub append { open my $file, '>>', $_[0] or die "$_[0]: $!"; print $file "$_[1]\n"; close $file }

my ($slot_mb) = map { /^Memory = (\d+)/ } lines_of($ENV{_CONDOR_MACHINE_AD} // '');
append("$shared/starts", "$id $slot_mb") if $slot_mb;
$slot_mb //= 1e9;
append("$id.data", 'row');

my @rows = lines_of("$id.data");
exit 85 if @rows < $job{steps};

exit 1 if $job{heap} > $slot_mb;
vec(my $memory, $job{grow} * 2**20, 8) = 1;
# A job that is over its limit stays until the pool has noticed, however busy that is.
sleep($job{grow} > $slot_mb ? 600 : 1);

# The count is kept outside the sandbox, where every run shows. So only a flaky job keeps it.
append("$shared/$id.tries", 'try') if $job{flaky};
my @tries = lines_of("$shared/$id.tries");
exit 2 if $job{flaky} && @tries <= $job{flaky};

$| = 1;
print "$id has ", scalar @rows, " rows after ", scalar @tries, " tries\n";
kill $job{signal}, $$ if $job{signal};
exit $job{exit};
