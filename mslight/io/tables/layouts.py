"""Each maker's export, as data. To read another, add a `Layout`; the first that fits is taken."""

from mslight.io.tables.layout import Flag, Layout, Measure
from mslight.io.tables.targeted import TARGETED

PROTEINS = (
    "Protein|Accession|Protein.Group|PG.ProteinGroups|PG.ProteinAccessions|Leading razor protein"
    "|Protein IDs|Majority protein IDs|Protein Name|Proteins|Protein ID|Master Protein Accessions"
)
# These hold in any table, since people rename and trim their exports.
DECOY_ID = r"(?-i:(\w\w\|)?(REV__|rev_|reverse_|DECOY_|decoy_|#DECOY#|XXX_).*)"
CONTAMINANT_ID = r"(?-i:(\w\w\|)?(CON__|contam_|Cont_|CONTAM(INANT)?_|#CONTAM#|cRAP[-_\d]).*)"
FLAGS = (
    Flag("decoys", "Reverse|Decoy|Is Decoy|EG.IsDecoy|opt_global_cv_PRIDE:0000303_decoy_hit"),
    Flag("decoys", "opt_global_cv_MS:1002217_decoy_peptide"),
    Flag("decoys", PROTEINS, DECOY_ID),
    Flag("contaminants", "Potential contaminant|Contaminant|Is Contaminant"),
    Flag("contaminants", PROTEINS, CONTAMINANT_ID),
    Flag("proteins only identified by site", "Only identified by site"),
)

_DIANN_PROTEIN, _DIANN_PRECURSOR = ("Protein.Group",), ("Precursor.Id",)
_SN_PROTEIN = ("PG.ProteinGroups|PG.ProteinAccessions|PG.UniProtIds|PG.Genes",)
_SN_PEPTIDE = ("PEP.StrippedSequence|PEP.GroupingKey",)
_SN_PRECURSOR = ("EG.PrecursorId", "EG.ModifiedSequence|EG.ModifiedPeptide+FG.Charge", "FG.Id")
_SN_FRAGMENT = tuple(f"{name}+F.FrgIon+F.Charge+F.FrgLossType" for name in _SN_PRECURSOR)
_SKY_PEPTIDE = (
    "Peptide Modified Sequence|Modified Sequence|Peptide Sequence|Peptide|Molecule Name|Molecule"
)
_SKY_PRECURSOR = f"{_SKY_PEPTIDE}+Precursor Adduct|Precursor Charge"
_SKY_TRANSITION = f"{_SKY_PRECURSOR}+Fragment Ion|Product Mz+Product Charge"
_MSSTATS_FEATURE = (
    "PeptideSequence|PeptideModifiedSequence+PrecursorCharge|Charge+FragmentIon+ProductCharge",
    "FEATURE",
)
_PROLINE_ION = ("sequence+modifications+master_quant_peptide_ion_charge|master_charge|charge",)
_HEAVY = Flag("heavy-labelled standards", "Isotope Label Type|LABEL", "h|heavy")
_ALPHA_PROTEIN = ("pg|pg.name",)
_ALPHA_ION = ("sequence|precursor.sequence+mods|precursor.mods+mod_sites|precursor.mod_sites"
              "+charge|precursor.charge",)  # fmt: skip
_ALPHA_HASH = "mod_seq_charge_hash|mod_seq_hash|precursor.mod_seq_charge_hash"
_NOT_HUMAN = "[^h].*|h[^uo].*|hor.*"  # neither Human nor Homo sapiens; RE2 cannot say "not"
_PD_CONFIDENCE = "|".join(
    f"Protein FDR Confidence {search}" for search in ("Combined", "Sequest HT", "Mascot", "")
)

LAYOUTS = (
    Layout(
        "MaxQuant evidence",
        marks=("Raw file", "Modified sequence"),
        measures=(Measure("Intensity", ("Modified sequence+Charge",), "precursor"),),
        samples=("Raw file", "Experiment"),
        zero_missing=True,
    ),
    Layout(
        "FragPipe",
        marks=("Protein", "Protein ID", "Entry Name"),
        names=("Modified Sequence+Charge", "Peptide Sequence|Sequence", "Protein"),
        measures=(
            Measure("MaxLFQ Intensity"),
            Measure("MaxLFQ Razor Intensity"),
            Measure("Razor Intensity"),
            Measure("MaxLFQ (Unique|Total) Intensity"),
            Measure("(Unique|Total) Intensity"),
            Measure("Intensity"),
        ),
        wraps=("{id} {measure}",),
        zero_missing=True,
    ),
    Layout(
        "DIA-NN",
        marks=("Protein.Group", "Protein.Ids|Protein.Names|Genes|Precursor.Id|Run|File.Name"),
        names=("Precursor.Id", "Protein.Group"),
        measures=(
            Measure("PG MaxLFQ", _DIANN_PROTEIN, "protein"),
            Measure("PG Normalised", _DIANN_PROTEIN, "protein"),
            Measure("PG (Quantity|TopN)", _DIANN_PROTEIN, "protein"),
            Measure("Precursor Normalised", _DIANN_PRECURSOR, "precursor"),
            Measure("Precursor Quantity", _DIANN_PRECURSOR, "precursor"),
            Measure("Ms1 (Normalised|Area)", _DIANN_PRECURSOR, "precursor"),
            Measure("Genes MaxLFQ", ("Genes",), "gene"),
            Measure("Genes (MaxLFQ Unique|Normalised|Quantity|TopN)", ("Genes",), "gene"),
        ),
        quantity="normalised quantity",
        samples=("Run", "File.Name", "Run+Channel"),
        # Its manual advises Lib after matching between runs and Global otherwise. A report does
        # not say which it is, so both apply.
        at_most={
            **dict.fromkeys(("Q.Value", "Global.Q.Value", "Lib.Q.Value"), 0.01),
            **dict.fromkeys(("Global.PG.Q.Value", "Lib.PG.Q.Value"), 0.01),
            "PG.Q.Value": 0.05,
            "Channel.Q.Value": 0.01,
        },
        zero_missing=True,
    ),
    Layout(
        "MaxQuant",
        marks=("Protein IDs|Majority protein IDs|Leading razor protein|Protein group IDs",),
        names=(
            "Protein+Position",
            "Sequence+Modifications",
            "Protein IDs|Majority protein IDs",
        ),
        measures=(
            Measure("LFQ intensity"),
            Measure("Reporter intensity corrected"),
            Measure("Intensity"),
            Measure("Reporter intensity"),
            Measure("iBAQ"),
        ),
        wraps=("{measure} {id}",),
        not_samples=r".*__\d",  # a site's peptides, by how often they are modified
        zero_missing=True,
    ),
    Layout(
        "Spectronaut",
        marks=(f"{_SN_PROTEIN[0]}|{_SN_PEPTIDE[0]}|EG.PrecursorId|EG.ModifiedSequence",),
        names=(*_SN_PRECURSOR, *_SN_PEPTIDE, *_SN_PROTEIN),
        measures=(
            Measure("PG Quantity", _SN_PROTEIN, "protein"),
            Measure(r"PG \w*Quantity", _SN_PROTEIN, "protein"),
            Measure(r"EG TotalQuantity( \(?Settings[).]?)?", _SN_PRECURSOR, "precursor"),
            Measure("FG Quantity", _SN_PRECURSOR, "precursor"),
            Measure(r"[EF]G \w*Quantity( \(\w+\))?", _SN_PRECURSOR, "precursor"),
            Measure(r"PEP \w*Quantity", _SN_PEPTIDE, "peptide"),
            Measure("PTM Quantity", ("PTM.CollapseKey",), "site"),
            Measure("F NormalizedPeakArea", _SN_FRAGMENT, "fragment"),
            Measure("F PeakArea", _SN_FRAGMENT, "fragment"),
        ),
        wraps=(r"(?:\[\d+\] |X\.\d+\.\.)?{id}\.{measure}",),
        samples=("R.FileName", "R.Label", "R.Raw File Name"),
        groups={"label": "R.Condition"},
        at_most={"EG.Qvalue": 0.01, "PG.Qvalue": 0.01, "PG.QValue (Run-Wise)": 0.05},
        flags=(
            Flag("imputed values", "EG.IsImputed"),
            Flag("excluded from quantification", "F.ExcludedFromQuantification", effect="gap"),
        ),
        zero_missing=True,
    ),
    Layout(
        "OpenSWATH",
        marks=("transition_group_id", "m_score"),
        measures=(Measure("Intensity", ("FullPeptideName|Sequence+Charge",), "precursor"),),
        samples=("filename",),
        at_most={"m_score": 0.01, "peak_group_rank": 1},
        zero_missing=True,
    ),
    Layout(
        "MSstatsTMT",
        marks=("Run", "Channel", "Mixture", "Fraction"),
        measures=(Measure("Intensity", _MSSTATS_FEATURE, "precursor"),),
        # A run is one fraction of a mixture, and Reference is one spectrum.
        samples=("Mixture+TechRepMixture+Channel", "BioReplicate"),
        groups={"label": "Condition", "patient": "BioReplicate", "batch": "Mixture"},
        zero_missing=True,
    ),
    Layout(
        "MSstats",
        marks=("Run", "ProteinName|Protein"),
        measures=(
            Measure("LogIntensities", ("Protein",), "protein", logged=True),
            Measure("Intensity", _MSSTATS_FEATURE, "precursor"),
            Measure("Abundance", ("FEATURE",), "precursor", logged=True),
            Measure("Abundance", ("Protein",), "protein", logged=True),
        ),
        samples=("originalRUN", "Run", "Reference", "Run+Channel", "BioReplicate"),
        groups={"label": "Condition|GROUP", "patient": "BioReplicate|SUBJECT", "batch": "Mixture"},
        standards=_HEAVY,
        zero_missing=True,
    ),
    Layout(
        "Olink",
        marks=("OlinkID", "Assay"),
        names=("Assay",),
        qualifiers=("OlinkID",),
        measures=(
            Measure("NPX", ("Assay",), "protein", logged=True),
            Measure("Quantified value", ("Assay",), "protein", logged=False),
        ),
        quantity="NPX",
        logged=True,
        samples_in="rows",
        not_samples=r".*lod\b.*|[lu]loq.*|lql.*|missing data.*|normalization|assay warning",
        samples=("SampleID",),
        groups={"batch": "PlateID", "role": "Sample Type", "patient": "Subject"},
        flags=(
            Flag("plate and QC columns", "OlinkID", "|-"),
            Flag("control assays", "Assay Type", r"\w+_ctrl"),
            Flag("control assays", "Assay", r".* ctrl( \d)?|\w+ control \d"),
            # As clean_npx of Olink Analyze.
            Flag("assays with a QC warning", "AssayQC|Assay_Warning", ".*warn.*", "gap"),
            Flag("failed sample QC", "SampleQC|QC_Warning", ".*fail.*", "gap"),
            Flag("sample QC warnings", "SampleQC|QC_Warning", ".*warn.*", "warn"),
        ),
        largest_of_repeats=False,
    ),
    Layout(
        "PEAKS",
        marks=("Peptide|Accession", "Sample Profile (Ratio)|-10LgP"),
        names=("Peptide+z", "Accession"),
        not_samples=r"Group \d+|Avg\.?",
        zero_missing=True,
    ),
    Layout(
        "Proteome Discoverer",
        marks=(
            "Accession|Master Protein Accessions",
            "Master|Checked|Coverage [%]|Coverage in Percent|# PSMs|Number of PSMs",
        ),
        names=("Annotated Sequence|Sequence+Modifications", "Accession"),
        qualifiers=("Master Protein Accessions",),
        measures=(
            Measure(r"Abundances \(?Normalized\)?"),
            Measure("Abundance"),
            Measure(r"Abundances \(?Scaled\)?"),
            Measure("Abundances"),
        ),
        wraps=(
            r"{measure}:? +(?P<id>F\d+)[:.\s_].*",  # the file
            r"{measure}:? +(?P<id>F\d+:? +1\d\d[NC]?)(?:[,.\s_].*)?",  # the file and TMT channel
            r"{measure}:? +F\d+:? +(?P<id>1\d\d[NC]?)(?:[,.\s_].*)?",
            r"{measure}: F\d+: .*, (?P<id>[^,]+)",  # the last study factor
            r"{measure}: F\d+: .*, (?P<id>[^,]+), [^,]+",
            "{measure}:? +{id}",
        ),
        worksheets=("Proteins",),
        flags=(
            Flag("proteins that are no master", "Master", ".*(candidate|rejected)|none|false"),
            Flag("below high confidence", f"{_PD_CONFIDENCE}|Confidence", "medium|low"),
        ),
        zero_missing=True,
    ),
    Layout(
        "Proline",
        marks=("protein_set_id|protein_set_score", "accession"),
        names=(*_PROLINE_ION, "accession"),
        # A peptide has a row under each of its protein sets.
        measures=(Measure("abundance", _PROLINE_ION), Measure("raw abundance", _PROLINE_ION)),
        wraps=("{measure} {id}",),
        worksheets=("Protein sets",),
        zero_missing=True,
    ),
    Layout(
        "MZmine",
        marks=("row ID",),
        names=("row ID",),
        measures=(Measure("Peak area"), Measure("Peak height")),
        wraps=("(?P<id>.+?)(?: filtered)? {measure}",),
    ),
    Layout(
        "MZmine 3",
        marks=("id", "mz_range:min"),
        names=("id",),
        measures=(Measure("area"), Measure("height")),
        wraps=("datafile:{id}:{measure}",),
    ),
    Layout(
        "Compound Discoverer",
        marks=("Name", "Calc. MW|Molecular Weight", "RT [min]"),
        names=("Name",),
        qualifiers=("Calc. MW|Molecular Weight",),
        measures=(Measure(r"Norm\. Area"), Measure("Area")),
        wraps=(r"{measure}: (?P<id>.+?)(?: \(F\d+\))?", r"{measure}: .+ \((?P<id>F\d+)\)"),
    ),
    Layout(
        "DIA-NN sites",
        marks=("Protein", "Residue", "Site"),
        names=("Protein+Residue+Site",),
        zero_missing=True,
    ),
    Layout(
        "Sage",
        marks=("peptide", "proteins", "spectral_angle"),
        names=("peptide+charge",),
        at_most={"q_value": 0.05},  # at which Sage counts a peak as found
        zero_missing=True,
    ),
    Layout(
        "AlphaDIA",
        marks=(_ALPHA_HASH,),
        names=(*_ALPHA_ION, _ALPHA_HASH),
        qualifiers=(_ALPHA_HASH,),
        measures=(
            Measure("(pg )?intensity", _ALPHA_PROTEIN, "protein"),
            Measure("precursor intensity", _ALPHA_ION, "precursor"),
        ),
        samples=("run|raw.name",),
        repeats=True,
        zero_missing=True,
    ),
    Layout(
        "AlphaDIA proteins",
        marks=_ALPHA_PROTEIN,
        corner=_ALPHA_PROTEIN[0],
        names=_ALPHA_PROTEIN,
        zero_missing=True,
    ),
    Layout(
        "El-MAVEN",
        marks=("metaGroupId|groupId", "medMz", "medRt"),
        names=("compound+isotopeLabel",),
        time_first="medRt",
        renumbers=True,
        flags=(Flag("peak groups marked as bad", "label", "b", "gap"),),
        last_description="parent|ppmDiff",
    ),
    Layout(
        "LipidSearch",
        marks=("LipidIon|LipidMolec|LipidID", "Rej.|CalcMz|Calc Mass|BaseRt|ClassKey|FattyAcid"),
        names=("LipidIon|LipidID|LipidMolec",),
        qualifiers=("LipidGroup",),
        measures=tuple(
            map(Measure, ("Area", "MainArea", "OriginalArea", "MeanArea", "NormArea", "Height"))
        ),
        wraps=(r"{measure}\[{id}\]", r"{measure}\.{id}\."),
        aliases=r"#\s*\[(?P<key>.+?)\]\s*:\s*(?P<file>.+)",
        flags=(Flag("rejected lipids", "Rej.", effect="gap"),),
        zero_missing=True,
    ),
    Layout(
        "SCiLS Lab",
        marks=("m/z", "Interval Width (+/- Da)|Interval Width (+/- ppm)|Interval Width"),
        names=("Name",),
        measures=(Measure("Peak area"), Measure("(Peak|Maximum|Average|Mean) (intensity|maximum)")),
        wraps=("{measure} - {id} - .+", "{measure} - {id}"),  # then its normalisation
    ),
    Layout("XCMS", marks=("npeaks", "mzmed|mz"), last_description="npeaks"),
    Layout("OpenMS", quantity="intensity", zero_missing=True),
    Layout(
        "TMT-Integrator",
        marks=("Index", "ReferenceIntensity"),
        names=("Index",),
        last_description="ReferenceIntensity",
    ),
    Layout("AlphaPept", measures=(Measure("LFQ"),), wraps=("{id}_{measure}",)),
    Layout("MS-DIAL", marks=("Alignment ID",), names=("Alignment ID",)),
    Layout("Progenesis QI", marks=("Compound", "Neutral mass (Da)"), names=("Compound",)),
    Layout(
        "Progenesis QI for proteomics",
        marks=("Accession", "Peptide count", "Confidence score"),
        names=("Accession",),
    ),
    Layout(
        "Progenesis QI for proteomics, peptides",
        marks=("#", "Sequence", "Measured mass"),
        names=("Sequence+Modifications+Charge",),
    ),
    Layout("SameSpots", marks=("#", "Anova (p)", "Fold"), names=("#",)),
    Layout(
        "MetaboLights MAF",
        marks=("database_identifier", "metabolite_identification", "chemical_formula"),
        names=("metabolite_identification",),
        qualifiers=("database_identifier", "chemical_shift"),
        quantity="abundance",
        last_description="smallmolecule_abundance_std_error_sub",
    ),
    Layout(
        "Metabolon",
        marks=("BIOCHEMICAL|CHEMICAL_NAME", "COMP_ID|CHEM_ID|SUPER_PATHWAY"),
        names=("BIOCHEMICAL|CHEMICAL_NAME",),
        qualifiers=("COMP_ID|CHEM_ID", "PLATFORM"),
        # The others are scaled and imputed over all samples, test patients included.
        worksheets=("OrigScale", "Peak Area Data"),
    ),
    Layout(
        "Biocrates",
        marks=(
            "Plate Bar Code|Sample Bar Code",
            "Sample Identification|Measurement Time|Injection Number|Well Position|Material",
        ),
        samples=("Sample Identification", "Sample Description", "Sample Bar Code"),
        samples_in="rows",
        quantity="concentration",
        last_description="Measurement Time|Injection Number|Run Number|Org. Info|OP",
    ),
    Layout(
        "mzTab",
        names=(
            "sequence+modifications+charge",
            "accession",
            "chemical_name|description|SMF_ID",
        ),
        qualifiers=("database_identifier|identifier", "accession"),
        measures=(
            Measure("(protein_|peptide_|smallmolecule_)?abundance_assay"),
            Measure("(protein_|peptide_|smallmolecule_)?abundance_study_variable"),
        ),
        wraps=(r"(?P<id>{measure}\[\d+\])",),
        worksheets=("protein", "molecule", "peptide", "feature"),
        flags=(Flag("members of protein groups", "opt_global_result_type", "protein_details"),),
    ),
    Layout(
        "SomaScan",
        names=("SeqId",),
        samples_in="rows",
        # As preProcessAdat of SomaDataIO.
        flags=(
            Flag("control reagents", "Type", "hybridization.*|non-.*|spuriomer|deprecated"),
            Flag("control reagents", "TargetFullName", "internal use only.*"),
            Flag("reagents for other organisms", "Organism", _NOT_HUMAN),
            Flag("failed normalisation", "RowCheck", "flag|fail", "gap"),
            Flag("reagents that failed QC", "ColCheck", "flag|fail", "warn"),
        ),
    ),
    Layout("mwTab", names=("Metabolite",)),
    Layout(
        "Skyline",
        measures=(
            Measure("Protein Abundance", ("Protein Name|Protein",), "protein"),
            Measure("Normalized Area", (_SKY_PEPTIDE,), "peptide"),
            Measure(
                "Ratio (To Standard|Light To Heavy)",
                (_SKY_PEPTIDE,),
                "peptide",
                logged=False,
                optional=True,
            ),
            *(
                Measure(header, (_SKY_PRECURSOR,), "precursor", ("Precursor Mz",))
                for header in (
                    "light Total Area",
                    "Total Area",
                    "(light )?Total Area (Fragment|MS1|Normalized)",
                )
            ),
            *(
                Measure(header, (_SKY_TRANSITION,), "transition", ("Precursor Mz", "Product Mz"))
                for header in ("light Area", "Area")
            ),
            Measure("heavy Total Area( Fragment| MS1)?", (_SKY_PRECURSOR,), "", ("Precursor Mz",)),
            Measure("heavy Area", (_SKY_TRANSITION,), "", ("Precursor Mz", "Product Mz")),
        ),
        wraps=("{id} {measure}",),
        samples=("Replicate Name|Replicate", "File Name"),
        groups={"label": "Condition", "patient": "BioReplicate", "role": "Sample Type"},
        flags=(Flag("retention time standards", "Standard Type", "irt"),),
        standards=_HEAVY,
        zero_missing=True,
    ),
    *TARGETED,
)
PLAIN = Layout("plain")
BY_NAME = {layout.name: layout for layout in LAYOUTS}
