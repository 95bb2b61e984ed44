<?xml version='1.0' encoding='utf-8'?>
<Session genome="mus4mc-genome.fa" locus="one:22-5021" version="8">
  <Resources>
    <Resource path="../a.bw" />
    <Resource path="../c.bed.gz" index="../c.bed.gz.tbi" />
    <Resource path="../d.bw" />
  </Resources>
  <Panel name="DataPanel">
    <Track id="../a.bw" name="a.bw" autoScale="false">
      <DataRange minimum="0.0" baseline="0.0" maximum="1.0" type="LINEAR" />
    </Track>
    <Track id="../c.bed.gz" name="c.bed.gz" />
    <Track id="../d.bw" name="d.bw" autoScale="true">
      <DataRange minimum="0.0" baseline="0.0" maximum="1.0" type="LINEAR" />
    </Track>
  </Panel>
</Session>
