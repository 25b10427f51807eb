import{$t as e,Dt as t,Et as v,F as E,In as i,Rt as a,Tt as o,Wt as s,_r as c,b,bt as u,ct as f,d,dt as y,g,h,k,mt as _,n,p,pr as l,xt as x,zt as S}from"./index-CeHGo6B7.js";import{t as C}from"./Bench-DouaHjiw.js";import{t as w}from"./source-D22mron2.js";import{n as T,r,t as D}from"./usePreview-Cehw5pgz.js";import{t as O}from"./values-DOVAc4kZ.js";import{t as m}from"./Review-DY3vxr0V.js";import{n as A,t as j}from"./ReadOnly-9lTIP5jr.js";import{t as M}from"./SaveBar-Cp7RMhsN.js";var N=c(l(),1),P=`apiVersion: slipway.dev/v1
kind: Template
metadata:
  name: starter
spec:
  version: 1
  comment: A namespace for one team, with a quota
  parameters:
    - key: team
      type: string
      title: Team
      description: Also the name of the **namespace**.
      span: 2
      default: shop
    - key: pods
      type: number
      title: Most pods
      span: 2
      min: 1
      default: 20
  groups:
    - name: team
      body: |
        apiVersion: v1
        kind: Namespace
        metadata:
          name: {{ .team }}
        ---
        apiVersion: v1
        kind: ResourceQuota
        metadata:
          name: team
          namespace: {{ .team }}
        spec:
          hard:
            pods: {{ .pods | quote }}
`,F=i();function I(){let{name:e,version:v}=t({from:`/edit/template`}),[i,a]=[f(`template`,e,P,Number(v??0)),y()],s=1+Math.max(0,...(a.data??[]).filter(({metadata:t})=>t.name===e).map(({spec:e})=>e.version)),c=e?`template ${e} from ${new w(i.data??``).textAt([`spec`,`version`])}`:`template`,[b,u]=[E(`publish`),A(`template`,e)];return F.jsx(p,{title:e?`New version of ${e}`:`New template`,under:e?F.jsx(o,{to:`/templates/$name`,params:{name:e},children:e}):F.jsx(o,{to:`/templates`,children:`Templates`}),children:u?F.jsx(j,{lock:u}):b?F.jsx(g,{query:a,children:t=>F.jsx(g,{query:i,children:v=>F.jsx(L,{id:c,initial:e?new w(v).with([`spec`,`version`],String(s)).with([`spec`,`comment`],``).text:v,templates:t},c)})}):F.jsx(h,{children:`Writing a template takes the role author.`})})}function L({id:t,initial:E,templates:i}){let o=n(t),c=o.value??E,[b,f]=N.useState({}),[y,h]=N.useState({}),[k,p]=N.useState(),[l,S]=N.useState(),A=v(),j=T({text:c,values:O(b,k),searches:y},async({text:e,values:t,searches:v},E)=>{let i={apiVersion:`slipway.dev/v1`,kind:`Cluster`,metadata:{name:`sample`},spec:{template:{name:`draft`,version:1},values:t}};return x(_.POST(`/v1/previews/cluster`,{signal:E,body:{cluster:i,searches:v,draft:await u(e)}}))}),P=j.data?.entries??void 0;P&&P!==k&&p(P);let I=new w(c).textAt([`metadata`,`name`]),L=i.some(({metadata:e,status:t})=>e.name===I&&t.clusters>0),z=e=>()=>void u(c).then(t=>S({file:t,publish:e}));return F.jsxs(F.Fragment,{children:[F.jsxs(`div`,{className:`split`,children:[F.jsx(C,{text:c,onChange:o.set,schema:`parameters`,heads:[{label:`Name`,path:[`metadata`,`name`],span:1},{label:`Version`,path:[`spec`,`version`],span:1},{label:`What this version changes`,path:[`spec`,`comment`],span:2}],preview:j.data}),F.jsx(d,{title:`Preview`,children:F.jsx(g,{query:j,children:t=>F.jsxs(a,{defaultValue:`form`,children:[F.jsxs(a.List,{mb:`md`,children:[F.jsx(a.Tab,{value:`form`,children:`Form`}),F.jsx(a.Tab,{value:`manifests`,children:`Manifests`})]}),F.jsxs(a.Panel,{value:`form`,children:[!t.entries?.length&&F.jsx(e,{c:`dimmed`,children:`There are no fields to show.`}),F.jsx(r,{entries:t.entries??[],values:b,errors:D(t),onChange:({key:e},t)=>f({...b,[e]:t}),onSearch:(e,t)=>h({...y,[e]:t})})]}),F.jsx(a.Panel,{value:`manifests`,children:F.jsx(R,{preview:t})})]})})})]}),F.jsxs(M,{draft:o,children:[F.jsx(s,{variant:`filled`,onClick:z(!0),children:`Publish…`}),L&&F.jsx(s,{onClick:z(!1),children:`What would this draft do to the fleet?`})]}),l&&(l.publish?F.jsx(m,{title:`Publish ${I}`,verb:`Publish`,change:{files:[l.file]},onClose:()=>S(void 0),onStarted:o.discard,onReleased:()=>void A({to:`/templates/$name`,params:{name:I}})}):F.jsx(m,{title:`If all its clusters moved to this draft`,change:{files:[l.file],upgrade:{}},onClose:()=>S(void 0)}))]})}function R({preview:t}){return F.jsxs(S,{gap:`xs`,children:[F.jsx(e,{c:`dimmed`,children:t.sections?`For a cluster named sample, with the values in the form.`:`They appear once the template has a body, and neither it nor the form has an error.`}),F.jsx(b,{problems:t.problems?.map(e=>({...e,cluster:void 0}))}),t.sections?.map(({name:e,yaml:t})=>F.jsx(k,{label:e,text:`# ${e}
${t}`},e))]})}export{I as TemplateEditor};